package workload

import (
	"cmp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// operatorTimeout is how long a copy may have no status before the host is told. Flyte gives up
// on a Kubeflow job that has none after a minute.
const operatorTimeout = 20 * time.Second

// mirror writes the copy's status on the host.
func (r *reconcile[T]) mirror() result {
	if operator := r.facts.host.operator; operator != "" {
		warnOfSecondRun(r.Events, r.kind.definition, r.host, "("+operator+") also acts on")
	}
	if r.facts.host.unbound && !r.facts.copy.ended() {
		return r.showUnscheduled()
	}
	if r.facts.copy.silent {
		if r.facts.hasOperator {
			return r.awaitOperator()
		}
		// All there is to write is that the pod is scheduled, and the kubelet's first status will say that too.
		if started := r.awaitStart(fault.CopyStarting); !started.isDone() {
			return started
		}
	}
	copied, err := r.copyThroughPlugins()
	if isNil(copied) {
		return resultOf(err)
	}
	next, omitted := r.kind.mirror.Mirrored(r.host, copied)
	if omitted != "" {
		r.Events.Warn(r.host, "StatusIncomplete", omitted)
	}
	r.showHeldChanges(next)
	return r.writeMirrored(next)
}

// writeMirrored falls back to the outcome alone if the host rejects some detail.
func (r *reconcile[T]) writeMirrored(next T) result {
	manager := marks.MirrorManager(r.Config.NodeName)
	written := r.writeStatus(next, manager)
	if !apierrors.IsInvalid(written.err) {
		return written
	}
	least := r.kind.mirror.OutcomeOnly(r.host, next)
	if isNil(least) {
		return written
	}
	r.Events.Warn(r.host, "StatusIncomplete", "only the phase of the copy is shown: "+fault.As(written.err).Message)
	return r.writeStatus(least, manager)
}

// awaitFirstRun is awaitOperator for a schedule, whose operator may have nothing to write for weeks.
func (r *reconcile[T]) awaitFirstRun() result {
	notice := fault.Wait(fault.NoRunYet, "the copy is on remote %q, and has no status yet; if a run is overdue, "+
		"see to it that the operator there acts on the kind %s", r.Remote.Name, r.kind.name)
	r.Events.Note(r.host, notice.Reason, notice.Message)
	if chooseOperatorReport(r.facts.host, false).status != statusWaiting {
		return done
	}
	return r.writeStatus(r.kind.reporter.Waiting(r.host, notice), marks.Manager)
}

func (r *reconcile[T]) awaitOperator() result {
	if r.kind.definition.Scheduled {
		return r.awaitFirstRun()
	}
	left := operatorTimeout - r.Remote.Now().Sub(r.copy.GetCreationTimestamp().Time)
	problem := fault.Wait(fault.NoOperator, "the copy is on remote %q, and waits for the operator there to take it up", r.Remote.Name)
	shown := chooseOperatorReport(r.facts.host, left <= 0)
	if shown.event {
		r.Events.Warn(r.host, problem.Reason, problem.Message)
	}
	written := done
	if shown.status == statusWaiting {
		written = r.writeStatus(r.kind.reporter.Waiting(r.host, problem), marks.Manager)
	}
	return worst(written, r.waitUpTo(min(left, operatorTimeout), fault.NoOperator))
}

// chooseOperatorReport says how to show that a copy has no status yet. That is normal until it is overdue,
// but a status that is already on the host gives a reason to wait that has passed.
func chooseOperatorReport(host hostFacts, overdue bool) report {
	shown := report{event: overdue}
	worthSaying := overdue || host.hasStatus
	if worthSaying && host.ranOn == "" {
		shown.status = statusWaiting
	}
	return shown
}

// copyThroughPlugins returns the copy with the status that the plugins make of its own. It is nil if there is nothing to mirror.
func (r *reconcile[T]) copyThroughPlugins() (T, error) {
	var none T
	adapter := r.Adapter()
	if len(adapter.Plugins) == 0 {
		return r.copy, nil
	}
	host, hostErr := r.kind.mirror.ToJSON(r.host)
	copied, copyErr := r.kind.mirror.ToJSON(r.copy)
	if err := cmp.Or(hostErr, copyErr); err != nil {
		return none, err
	}
	status, _ := copied["status"].(map[string]any)
	status, err := adapter.Status(r.ctx, host, status, func(status map[string]any) (bool, error) {
		changed, err := r.kind.mirror.WithStatus(r.copy, status)
		return err == nil && r.kind.reader.ReadCopy(changed).ended(), err
	})
	if err != nil && r.facts.host.deleting {
		// A broken plugin must not hold up a deletion, nor lose the result of what is deleted.
		return r.copy, nil
	}
	if err != nil {
		return none, err
	}
	changed, err := r.kind.mirror.WithStatus(r.copy, status)
	if err != nil {
		return none, err
	}
	if r.facts.host.ended() && r.facts.host.outcome != r.kind.reader.ReadCopy(changed).outcome {
		// An end that the host has is never replaced by another.
		return none, nil
	}
	return changed, nil
}
