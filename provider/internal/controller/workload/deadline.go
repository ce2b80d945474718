package workload

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// The remote counts a deadline from when it gets the copy. This file counts it from when the host would have, by deadline_clock.go.
//
//   - A workload that has nothing free to run is failed by a write of its status. That is a compare-and-swap on the version
//     whose record shows no copy and no intent, and both of those are put on record by one too. So it fails or starts, never both.
//   - A pod's copy is given what is left of the deadline, and its kubelet ends it.
//   - A job's copy keeps the whole deadline, which it needs after a resume, and which some kinds cannot change. If its operator
//     has not ended it in time, the copy is deleted, and the job fails once its pods have gone.

// operatorSlack lets the operator end a copy whose clock is hardly behind, in its own words and with its own clean-up.
const operatorSlack = 10 * time.Second

// deadlineFacts are about the shortest deadline that runs for a workload.
type deadlineFacts struct {
	limit  kinds.Limit
	passed bool
	// passedFor is how long this term has known that.
	passedFor time.Duration
}

// failsUnstarted reports whether the deadline has passed, and the record proves that nothing has run.
func (f facts) failsUnstarted() bool {
	return f.deadline.passed && !f.recorded && !f.mayHaveRun && !f.isFreeToRun()
}

// copyIsOverdue reports whether a job's copy runs on although its operator has had the time to end it.
func (f facts) copyIsOverdue() bool {
	runsOn := f.hasOperator && f.copy != nil && !f.copy.ended() && !f.copy.deleting
	return runsOn && f.deadline.passed && f.deadline.passedFor >= operatorSlack
}

// hasDeadline reports whether a deadline is this node's to keep. An operator on the host keeps that of a job which it may have started.
func (f facts) hasDeadline() bool {
	isOpen := !f.elsewhere && !f.host.ended() && !f.host.deleting
	if f.hasOperator {
		return isOpen && !f.host.suspended && f.host.operator == "" && !f.host.foundPods
	}
	return isOpen && !f.recorded
}

// limit returns the workload's deadline, whether or not its clock runs.
func (r *reconcile[T]) limit() (limit kinds.Limit, has bool) {
	if !r.facts.hasDeadline() {
		return limit, false
	}
	if pod, isPod := any(r.host).(*corev1.Pod); isPod {
		if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
			return kinds.Limit{Length: time.Duration(*seconds) * time.Second, Reason: kinds.DeadlineExceeded}, true
		}
		return limit, false
	}
	if r.hasCopy() {
		return r.kind.definition.Deadline(any(r.host).(object), translate.StatusOf(any(r.copy).(object)))
	}
	return r.kind.definition.Deadline(any(r.host).(object), nil)
}

// readDeadline also has the workload looked at again when the answer changes.
func (r *reconcile[T]) readDeadline() (d deadlineFacts) {
	limit, has := r.limit()
	if since := r.clock().Since; has && since != 0 {
		left := time.Unix(since, 0).Add(limit.Length).Sub(r.Host.Now())
		d = deadlineFacts{limit: limit, passed: left <= 0}
		r.recheckAfter(left)
	}
	uid := r.host.GetUID()
	passedAt := r.memory.get(uid).deadlinePassedAt
	if d.passed == passedAt.IsZero() {
		if passedAt = (time.Time{}); d.passed {
			passedAt = time.Now()
		}
		r.memory.update(uid, func(s *objectState) { s.deadlinePassedAt = passedAt })
	}
	if d.passed {
		d.passedFor = time.Since(passedAt)
		// The look at the deadline itself may have fallen in the pause after a write.
		r.recheckAfter(rewritePause - d.passedFor)
		r.recheckAfter(operatorSlack - d.passedFor)
	}
	return d
}

// unlessOverdue ends a wait for the node or the remote. Without the remote, only a record that has not been erased is proof.
func (r *reconcile[T]) unlessOverdue(waited result) result {
	isOurs := r.facts.claimed || r.accepted && r.facts.host.claimedBy == ""
	// A cache that is filling may yet show a copy which the record has lost.
	isBrief := waited.reason == fault.HandedBack || waited.reason == fault.CacheBehind
	if !isOurs || !r.facts.failsUnstarted() || isBrief {
		return waited
	}
	return r.failUnstarted()
}

func (r *reconcile[T]) failUnstarted() result {
	if left := lateCreateWindowWithoutHost - r.facts.deadline.passedFor; r.facts.unanswered && left > 0 {
		// A create from before the deadline may still arrive.
		return r.waitUpTo(left, fault.CopyChanged)
	}
	what := "it had not started"
	if reason := r.memory.waitOf(r.key).reason; reason != "" {
		what = "it was still waiting as " + string(reason)
	}
	if failed := r.failOverdue(overdueOf(r.facts.deadline.limit), what); !failed.isDone() {
		return failed
	}
	return waitFor(fault.CacheBehind)
}

func overdueOf(limit kinds.Limit) marks.Overdue {
	return marks.Overdue{Seconds: int64(limit.Length.Seconds()), Reason: limit.Reason}
}

func (r *reconcile[T]) failOverdue(overdue marks.Overdue, what string) result {
	message := fmt.Sprintf("it was active longer than its deadline of %d s; %s", overdue.Seconds, what)
	failed := r.kind.reporter.Failed(r.host, &fault.Fault{Reason: fault.Reason(overdue.Reason), Message: message})
	written := r.writeStatus(failed, marks.Manager)
	if written.isDone() {
		r.Events.Warn(r.host, fault.DeadlineExceeded, message)
	}
	return written
}

// stopOverdue deletes only the version of the copy that was judged, so that an end in between is not lost.
// It does so in the foreground, since there may be no finalizer to keep the copy in sight until its pods have gone.
func (r *reconcile[T]) stopOverdue() result {
	if err := r.Lease.Check(); err != nil {
		return resultOf(err)
	}
	record := r.record
	record.Overdue = overdueOf(r.facts.deadline.limit)
	if written := r.writeRecord(r.ctx, record); !written.isDone() {
		return written
	}
	err := r.remoteAPI.DeleteUnchangedInForeground(r.ctx, r.copy)
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return r.waitUpTo(time.Second, fault.CopyChanged)
	}
	return r.remoteResult(err, "deleting", r.copy.GetNamespace()).neverRefusal()
}

// reportOverdue stands in for the report of a loss.
func (r *reconcile[T]) reportOverdue() result {
	return r.failOverdue(r.record.Overdue, fmt.Sprintf("its copy on remote %q was deleted, since its operator counts only the time there", r.Remote.Name))
}
