package workload

import (
	"cmp"
	"time"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// mayExpire reports whether the host has an end that farnode wrote. An operator on the host deletes what it has ended itself.
func (f facts) mayExpire() bool {
	return f.hasOperator && f.host.ended() && f.host.operator == "" && !f.host.deleting && !f.elsewhere
}

// expire deletes a job whose TTL has run out. That needs nothing of the remote, where the sweep then finds any copy.
func (r *reconcile[T]) expire() result {
	if !r.facts.mayExpire() {
		return done
	}
	job := any(r.host).(object)
	ttl, has := r.kind.definition.TTL(job)
	if !has {
		return done
	}
	if left := r.endedAt(job).Add(ttl).Sub(r.Host.Now()); left > 0 && ttl > 0 {
		r.recheckAfter(left)
		return done
	}
	if ours, judged := r.answersForEnd(); !ours {
		return judged
	}
	// With the version that was read, so that a TTL which has just been raised counts.
	if deleted := hostResult("delete it from", r.hostAPI.DeleteUnchanged(r.ctx, r.host)); !deleted.isDone() {
		return deleted
	}
	r.log.WithFields(r.logFields()).Info("deleted, as its TTL has run out")
	return waitFor(fault.CacheBehind)
}

// endedAt is when the host got the job's end. The times in the status are the remote's, and are older if farnode was down.
func (r *reconcile[T]) endedAt(job object) (at time.Time) {
	if at = translate.StatusWrittenAt(job); !at.IsZero() {
		return at
	}
	r.memory.update(job.GetUID(), func(s *objectState) {
		s.endSeenAt = cmp.Or(s.endSeenAt, r.Host.Now())
		at = s.endSeenAt
	})
	return at
}

// answersForEnd also holds for a job that was failed before it had a claim.
func (r *reconcile[T]) answersForEnd() (ours bool, judged result) {
	if f := r.facts; f.claimed || f.host.claimedBy != "" || f.host.ranOn != "" {
		return true, done
	}
	ours, judged = r.kind.intake.Judge(r.ctx, r.Policy, r.host)
	if judged.reason == fault.RequestFailed {
		return false, judged
	}
	return ours, done
}
