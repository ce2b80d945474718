package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// This file is about a copy whose namespace has been deleted. farnode's rights go with that, and a finalizer that is still
// on then holds the namespace for good. So it comes off early, but only once the copy's fate is settled: the host
// has its end, or it was deleted before it had one.

// killSlack is how long past its grace period a copy that nobody can see any more is taken to run.
const killSlack = 10 * time.Second

// advanceInNamespace is advance, with what the deletion of the copy's namespace changes.
func (r *reconcile[T]) advanceInNamespace() result {
	tracker, namespace := r.Node.Namespaces(), r.copyNamespace()
	deletion := tracker.Of(namespace)
	if !deletion.IsDeleted() {
		taken := r.advance()
		if f := r.facts; f.copy != nil && f.copy.interrupted && !f.host.deleting && !f.handingBack {
			tracker.Suspect(namespace)
		}
		return taken
	}
	r.readFacts()
	wasSent := r.record.MayRun() && !r.facts.elsewhere
	if wasSent && !r.facts.host.ended() {
		r.Events.Warn(r.host, fault.NamespaceDeleted, fmt.Sprintf("namespace %q, which holds its copy, has been deleted on remote %q", namespace, r.Remote.Name))
	}
	if awaitsRemoval := r.facts.host.deleting && !r.facts.elsewhere; deletion.Stage == namespaces.ShutOut && (wasSent || awaitsRemoval) {
		return r.endUnseen(deletion.Since)
	}
	taken := r.advance()
	if deletion.Stage == namespaces.Terminating && tracker.TakesRights(namespace) {
		return worst(taken, r.letGoEarly())
	}
	return taken
}

// earlyAct is what to do about a copy that farnode's finalizer holds, while there is time.
type earlyAct int

const (
	// keepHold leaves it to the usual steps, which have yet to record the copy or its result.
	keepHold earlyAct = iota
	// settleFate deletes it, a moment before Kubernetes would. It can then have no result that the finalizer would have kept.
	settleFate
	letGo
)

func chooseEarlyAct(f facts) earlyAct {
	if f.copy == nil || !f.keepsCopies || f.elsewhere {
		return keepHold
	}
	runsUnrecorded := !f.recorded && !f.copy.gated
	isSurelyLost := f.copy.interrupted && !f.copy.endUnsure
	switch {
	case runsUnrecorded, f.copy.ended() && !isSurelyLost && !f.host.ended():
		return keepHold
	case f.copy.deleting || f.copy.ended():
		return letGo
	default:
		return settleFate
	}
}

func (r *reconcile[T]) letGoEarly() result {
	if !r.hasCopy() {
		return done
	}
	// The steps before may have written the copy.
	current := r.copies.Get(cluster.Key(r.copy))
	if isNil(current) || current.GetUID() != r.copy.GetUID() {
		return done
	}
	if err := r.Lease.Check(); err != nil {
		return resultOf(err)
	}
	r.copy = current
	r.readFacts()
	switch chooseEarlyAct(r.facts) {
	case settleFate:
		// If it has ended just now, the watch brings that.
		if err := r.remoteAPI.DeleteUnchanged(r.ctx, r.copy); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return r.remoteResult(err, "deleting", r.copy.GetNamespace()).neverRefusal()
		}
	case letGo:
		if r.facts.hasOperator && !r.facts.copy.ended() {
			// The garbage collector then holds it until its pods have gone.
			if deleted := r.deleteInForeground(); !deleted.isDone() {
				return deleted
			}
		}
		return r.removeFinalizer()
	case keepHold:
	}
	return done
}

// endUnseen ends a workload by what was seen last, since the remote will tell no more. No successor starts while its copy may be stopping.
func (r *reconcile[T]) endUnseen(shutOutSince time.Time) result {
	if kept := r.expire(); !kept.isDone() {
		return kept
	}
	sawItGo := !r.hasCopy() && r.memory.get(r.host.GetUID()).vanished != nil
	if sawItGo {
		r.recallVanished()
	}
	left := longestGrace(r.kind.placer.Selectors(r.host)) + killSlack - time.Since(shutOutSince)
	steps, waits := stepsWhenShutOut(r.facts, sawItGo || left <= 0)
	if !waits {
		return r.takeAll(steps)
	}
	stopping := r.kind.reporter.Stopping(r.host, cmp.Or(r.copy, r.host), r.withDeletion(fmt.Sprintf("its copy on remote %q is being deleted", r.Remote.Name)))
	return worst(r.writeStatus(stopping, marks.Manager), r.waitUpTo(left, fault.CopyStopping))
}

// stepsWhenShutOut make no request of the remote. hasGone says that the copy was seen to go, or has had the time to.
func stepsWhenShutOut(f facts, hasGone bool) (steps []step, waits bool) {
	podStopped := f.copy != nil && f.copy.stopped && !f.hasOperator
	mayRun := (f.recorded || f.attempted) && !f.host.ended() && !hasGone && !podStopped
	switch {
	case f.copy != nil && f.copy.ended() && !f.copy.interrupted && !f.host.ended():
		return []step{stepMirror}, false
	case mayRun:
		return nil, true
	case f.waitsInForeground():
		return []step{stepEndForeground}, false
	case f.host.deleting:
		return finishSteps(f.host), false
	case f.host.ended():
		return nil, false
	default:
		return []step{stepReportLoss}, false
	}
}

func longestGrace(specs []*corev1.PodSpec) time.Duration {
	graceOf := func(spec *corev1.PodSpec) int64 {
		return ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	}
	if len(specs) == 0 {
		specs = []*corev1.PodSpec{{}}
	}
	longest := slices.MaxFunc(specs, func(a, b *corev1.PodSpec) int { return cmp.Compare(graceOf(a), graceOf(b)) })
	return time.Duration(graceOf(longest)) * time.Second
}

func (r *reconcile[T]) namespaceIsDeleted() bool {
	return r.Node.Namespaces().Of(r.copyNamespace()).IsDeleted()
}

// withDeletion adds the cause to a message about a copy that is deleted, if that is its namespace's deletion.
func (r *reconcile[T]) withDeletion(message string) string {
	if !r.namespaceIsDeleted() {
		return message
	}
	return fmt.Sprintf("%s; namespace %q was deleted there", message, r.copyNamespace())
}
