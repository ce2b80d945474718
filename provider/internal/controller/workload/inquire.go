package workload

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// The steps here ask the remote about its past, where the present does not show what happened.

// eventLifetime is a little less than an API server keeps events for, by default.
const eventLifetime = 55 * time.Minute

// inquiries follow the prerequisites, which may have found the copy.
func inquiries(f facts) []step {
	if f.rolledBack {
		return []step{stepConfirmRollback, stepCheckEnd}
	}
	if f.elsewhere || f.host.ended() || f.host.deleting {
		return nil
	}
	onlyAttempted := f.copy == nil && f.attempted && !f.recorded && f.host.ranOn == ""
	switch {
	case onlyAttempted:
		return []step{stepCheckAttempt, stepCheckEnd}
	case f.copy != nil && f.copy.endUnsure:
		return []step{stepCheckEnd}
	default:
		return nil
	}
}

// checkAttempt finds out whether a create that left no copy ever made one. If that cannot be known, the intent stands, and the job is lost.
func (r *reconcile[T]) checkAttempt() result {
	namespace := r.copyNamespace()
	changes, err := r.remoteAPI.ChangesSince(r.ctx, namespace, r.key.Name, r.record.Attempt.Version)
	if errors.Is(err, cluster.ErrNoHistory) {
		return r.checkAttemptByEvents(namespace)
	}
	if err != nil {
		return r.remoteResult(err, "watching", namespace).neverRefusal()
	}
	changes = slices.DeleteFunc(changes, func(c cluster.Change[T]) bool { return !r.isOwn(c.Object) })
	if len(changes) == 0 {
		// A restore may have erased the copy together with its history.
		if undone, err := r.remoteAPI.HasUndone(r.ctx, namespace, r.key.Name, r.record.Attempt.Version); undone || err != nil {
			return r.remoteResult(err, "listing", namespace).neverRefusal()
		}
		return r.clearAttempt()
	}
	last := changes[len(changes)-1]
	if !last.Removed {
		return r.waitUpTo(soon, fault.CopyChanged)
	}
	r.memory.update(r.host.GetUID(), func(s *objectState) { s.vanished = last.Object })
	r.recallVanished()
	return done
}

// checkAttemptByEvents is for after a restart of the remote's API server, or a long outage. The finalizer would have kept
// a copy unless somebody took it off, and its operator would have left events.
func (r *reconcile[T]) checkAttemptByEvents(namespace string) result {
	if !r.Config.Remote.Finalizer || r.Remote.Now().Sub(r.record.Attempt.Time.Time) > eventLifetime {
		return done
	}
	events, err := r.Remote.EventsAbout(r.ctx, namespace, r.kind.name, r.key.Name)
	if err != nil {
		return resultOf(err).neverRefusal()
	}
	if anySince(events, r.record.Attempt) {
		return done
	}
	return r.clearAttempt()
}

// anySince allows for the second to which the remote's clock is known: an event that is missed would run the job twice.
func anySince(events []corev1.Event, attempt marks.Attempt) bool {
	earliest := attempt.Time.Add(-time.Second)
	return slices.ContainsFunc(events, func(e corev1.Event) bool { return !e.CreationTimestamp.Time.Before(earliest) })
}

func (r *reconcile[T]) clearAttempt() result {
	r.attempt.cleared, r.record.Unanswered = true, true
	if r.copyNamespace() != r.remoteNamespace() {
		// The config has moved on. The next reconcile makes a new attempt, in the new namespace.
		return r.waitUpTo(soon, fault.CopyChanged)
	}
	r.readFacts()
	return done
}

// recallVanished takes the last that was seen of a copy which has gone, if it had ended. No finalizer kept that result.
func (r *reconcile[T]) recallVanished() {
	last, seen := r.memory.get(r.host.GetUID()).vanished.(T)
	wantsResult := !r.facts.host.ended() && !r.facts.host.deleting
	if seen && wantsResult && r.isOwn(last) && r.kind.reader.ReadCopy(last).ended() {
		r.copy, r.recalled = last, true
		r.readFacts()
	}
}

// checkEnd asks a second witness whether a copy that is being deleted had ended before.
func (r *reconcile[T]) checkEnd() result {
	if r.facts.copy == nil || !r.facts.copy.endUnsure {
		return done
	}
	interrupted, err := r.kind.witness.WasInterrupted(r.ctx, r.Remote, r.copy)
	if err != nil {
		return r.remoteResult(err, "listing", r.copy.GetNamespace()).neverRefusal()
	}
	r.memory.update(r.host.GetUID(), func(s *objectState) { s.end = settledEnd{r.copy.GetUID(), interrupted} })
	r.readFacts()
	return done
}
