package workload

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// requireFields keeps a workload from running without a field that the remote drops. It comes before a copy
// is on record, so it never touches one that runs.
func (r *reconcile[T]) requireFields() result {
	if r.facts.hasGate {
		return r.checkGatedCopy()
	}
	return r.checkJob()
}

// checkGatedCopy compares a pod's copy with what was sent, and deletes one that has lost something.
func (r *reconcile[T]) checkGatedCopy() result {
	uid, stored := r.host.GetUID(), r.copy
	if r.memory.get(uid).checkedCopy == stored.GetUID() {
		return done
	}
	if !r.madeCopy {
		// The cache keeps too little of a spec.
		live, err := r.remoteAPI.Live(r.ctx, stored.GetNamespace(), stored.GetName())
		if err != nil {
			return r.remoteResult(err, "reading", stored.GetNamespace()).neverRefusal()
		}
		if isNil(live) || live.GetUID() != stored.GetUID() {
			return r.waitUpTo(soon, fault.CopyChanged)
		}
		stored = live
	}
	dropped, err := r.kind.gate.DroppedFields(r.translated.Object, stored)
	if err != nil {
		return resultOf(err)
	}
	if len(dropped.Lost) > 0 && r.isGated(stored) {
		return r.discardFor(stored, dropped.Lost)
	}
	if names := append(dropped.Lost, dropped.Adjusted...); len(names) > 0 && r.madeCopy {
		r.Events.Warn(r.host, "FieldsDropped", fmt.Sprintf("remote %q did not keep %s", r.Remote.Name, firstFields(names)))
	}
	r.memory.update(uid, func(s *objectState) { s.checkedCopy, s.lostFields = stored.GetUID(), false })
	return done
}

// discardFor deletes only the version that it has judged. If this leader was frozen since, another may have let the copy run.
func (r *reconcile[T]) discardFor(stored T, lost []string) result {
	r.copy = stored
	if r.madeCopy {
		// This comes first, or a remote that writes to each new pod at once would be sent one copy after another.
		r.memory.update(r.host.GetUID(), func(s *objectState) { s.lostFields = true })
	}
	switch err := r.remoteAPI.DeleteUnchanged(r.ctx, stored); {
	case apierrors.IsConflict(err):
		return r.waitUpTo(soon, fault.CopyChanged)
	case err != nil && !cluster.IsGone(err, stored.GetName()):
		return r.remoteResult(err, "deleting", stored.GetNamespace()).neverRefusal()
	}
	if removed := r.removeFinalizer(); !removed.isDone() {
		return removed
	}
	var none T
	r.copy = none
	if !r.madeCopy {
		// An earlier attempt may have sent something else, under another config. Only a new copy can tell.
		return r.waitUpTo(soon, fault.CopyChanged)
	}
	return r.refuseFor(lost)
}

// refuseAgain serves a Deployment's pod, which is tried for as long as it exists. It asks in a dry run, since
// the watch would report each real copy, and so start the next attempt at once.
func (r *reconcile[T]) refuseAgain(wanted T) result {
	if !r.memory.get(r.host.GetUID()).lostFields {
		return done
	}
	trial := wanted.DeepCopyObject().(T)
	trial.SetName(r.trialName())
	answer, err := r.sendFilled(trial, r.remoteAPI.DryRun)
	if err != nil {
		return r.remoteResult(err, "creating", wanted.GetNamespace())
	}
	dropped, err := r.kind.gate.DroppedFields(wanted, answer)
	if err != nil {
		return resultOf(err)
	}
	return r.refuseFor(dropped.Lost)
}

// checkJob asks in dry runs, since a custom resource runs as soon as it exists, and its pods are the operator's to make.
func (r *reconcile[T]) checkJob() result {
	if r.hasCopy() {
		return done
	}
	job, err := r.kind.mirror.ToJSON(r.translated.Object)
	if err != nil {
		return resultOf(err)
	}
	trials, err := translate.JobTrials(r.kind.definition, job, nil)
	if err != nil || len(trials) == 0 {
		return resultOf(err)
	}
	answer, err := r.remoteAPI.DryRun(r.ctx, r.translated.Object)
	if err != nil {
		return r.createFailed(r.ctx, err)
	}
	stored, err := r.kind.mirror.ToJSON(answer)
	if err != nil {
		return resultOf(err)
	}
	lost, err := translate.LostFromJob(r.kind.definition, trials, stored)
	if err != nil {
		return resultOf(err)
	}
	if len(lost) > 0 {
		return r.refuseFor(lost)
	}
	return r.TryFields(trials)
}

// TryFields waits while the remote takes no pod of a trial, as when its quota is full. A policy may deny a trial's pods for ever
// and yet take the operator's, so then the remote's version decides.
func (r *reconcile[T]) TryFields(trials []translate.FieldTrial) result {
	var lost, warnings []string
	for _, trial := range trials {
		answer, err := r.tryPods(trial.Pods(r.remoteNamespace(), r.trialName()))
		if fault.IsDenial(err) && r.keepsByDefault(trial) {
			warnings = append(warnings, fmt.Sprintf("remote %q denies the dry run that would show whether it keeps %s; "+
				"its version does by default, so farnode goes on: %v", r.Remote.Name, firstFields(trial.Fields()), err))
			continue
		}
		if err != nil {
			cause := r.Remote.Fault(err, "a dry run of", "pods", r.remoteNamespace())
			waited := resultOf(cause).neverRefusal()
			return resultOf(fault.Wait(waited.reason, "farnode cannot tell yet whether the remote keeps %s: %v", firstFields(trial.Fields()), cause))
		}
		names, err := trial.Lost(answer)
		if err != nil {
			return resultOf(err)
		}
		lost = append(lost, names...)
	}
	if len(lost) == 0 && len(warnings) > 0 {
		r.Events.Warn(r.host, "FieldsUnchecked", warnings[0])
	}
	return r.refuseFor(lost)
}

func (r *reconcile[T]) keepsByDefault(trial translate.FieldTrial) bool {
	version, err := r.Remote.Version(r.ctx)
	return err == nil && trial.KeptByDefault(version)
}

// tryPods returns the first pod that the remote would take.
func (r *reconcile[T]) tryPods(pods []*corev1.Pod) (*corev1.Pod, error) {
	var errs []error
	for _, pod := range pods {
		answer, err := r.Remote.Pods().DryRun(r.ctx, pod)
		if err == nil {
			return answer, nil
		}
		errs = append(errs, err)
	}
	return nil, decidingError(errs)
}

// decidingError is the first answer to a trial's pods that may pass with time, or else the first denial.
// A missing account is neither, since the pods are also tried without one.
func decidingError(errs []error) error {
	var denial error
	for _, err := range errs {
		switch {
		case fault.IsDenial(err):
			denial = cmp.Or(denial, err)
		case !fault.LacksAccount(err):
			return err
		}
	}
	return cmp.Or(denial, errs[0])
}

// trialName is fixed, which keeps the message of a refusal the same from one try to the next.
func (r *reconcile[T]) trialName() string { return "farnode-dry-run-" + string(r.host.GetUID()) }

// refuseFor is done if nothing was lost.
func (r *reconcile[T]) refuseFor(lost []string) result {
	if len(lost) == 0 {
		return done
	}
	return r.remoteLacks("drops %s, which would change what runs; upgrade the remote, turn the feature on or let it pass admission there, "+
		"or leave the field out, in the workload or with an overlay", firstFields(lost))
}

// remoteLacks is a refusal that starts with the remote's name and, if it tells that, its version.
func (r *reconcile[T]) remoteLacks(format string, args ...any) result {
	remote := fmt.Sprintf("remote %q", r.Remote.Name)
	if version, err := r.Remote.Version(r.ctx); err == nil {
		remote += fmt.Sprintf(" (Kubernetes v%s)", version)
	}
	refusal := fault.Refuse("%s %s", remote, fmt.Sprintf(format, args...))
	refusal.Reason = fault.RemoteRefused
	return resultOf(refusal)
}

// firstFields leaves room in a message for the remedy.
func firstFields(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
