package workload

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// This file takes the writes that nobody waits for off the way of a result.
//
// One is the record of a job's copy. Unlike a pod's, it lets nothing start, and a quick result would have to wait for it. Until it
// is written, the job is as after a crash just before it: the intent is on record, the finalizer holds the copy, and a new leader adopts that.

// A record waits for the operator's first status for minRecordDelay, and for up to maxRecordDelay while farnode is busy.
const minRecordDelay, maxRecordDelay = 50 * time.Millisecond, 2 * time.Second

// mayPostponeRecord reports whether the copy that has just been made is the only one that there can be, and cannot go unseen.
// After a hand-back, a status from another node would pass for this copy's.
func (r *reconcile[T]) mayPostponeRecord() bool {
	isHeld := slices.Contains(r.copy.GetFinalizers(), marks.Finalizer)
	isFirst := r.attempt.intended && !r.record.Unanswered && r.record.Epoch == 0
	return r.facts.hasOperator && isFirst && isHeld && r.hasAllMarks(r.copy)
}

// postponeRecord puts a record in memory only. stepRestoreRecord then writes it, as it does one that was erased.
func (r *reconcile[T]) postponeRecord(record marks.Record) result {
	r.record = r.signed(record)
	r.memory.update(r.host.GetUID(), func(s *objectState) { s.record, s.postponedAt = r.record.String(), time.Now() })
	return done
}

// recordMayWait reports whether a postponed record may still let a result pass. Any other status shows that the job takes its time.
func (f facts) recordMayWait() bool {
	mayBeQuick := f.copy == nil || chooseStage(f) == stageFollow && (f.copy.silent || f.copy.ended())
	return f.recordPostponed && f.host.ranOn == "" && !f.host.ended() && mayBeQuick
}

// recordIfDue follows the steps. After a status it does nothing, since the watch brings the next reconcile.
func (r *reconcile[T]) recordIfDue() result {
	since, isPostponed := r.recordPostponedSince()
	if !isPostponed || r.kind.reader.ReadHost(r.host).ranOn != "" {
		return done
	}
	if waited := time.Since(since); waited < minRecordDelay || waited < maxRecordDelay && r.queue.IsBusy() {
		r.recheckAfter(min(max(waited, minRecordDelay), maxRecordDelay-waited))
		return done
	}
	return r.recordNow()
}

// recordNow writes a record that has been postponed. r.host may be nil.
func (r *reconcile[T]) recordNow() result {
	if _, isPostponed := r.recordPostponedSince(); !isPostponed {
		return done
	}
	return r.writeRecord(r.ctx, r.record)
}

func (r *reconcile[T]) recordPostponedSince() (since time.Time, isPostponed bool) {
	if isNil(r.host) || r.host.GetDeletionTimestamp() != nil || !r.record.HasCopy() || marks.RecordOf(r.host).HasCopy() {
		return since, false
	}
	since = r.memory.get(r.host.GetUID()).postponedAt
	return since, !since.IsZero()
}

// hasOnlyChores reports whether the host has the result, and all that is left is to record a job's copy and to take off the finalizer.
func (f facts) hasOnlyChores() bool {
	// Without its record or its marks, a new leader would not know the copy for the one that has ended.
	wasErased := f.recordErased && !f.recordPostponed
	if f.copy == nil || f.copy.unmarked || wasErased || chooseStage(f) != stageSettle {
		return false
	}
	return f.keepsCopies && f.host.isOver() && f.copy.ended() && !f.copy.deleting
}

// choresAreAwaited reports whether an ended job has an edit to answer, or a finished pod may have to give its place in a quota to another.
func choresAreAwaited(kind traits, host metav1.Object, remoteQuotas []*corev1.ResourceQuota) bool {
	if kind.hasOperator {
		return hasUnansweredEdit(host)
	}
	return slices.ContainsFunc(remoteQuotas, placement.CountsEndedPods)
}

func (r *reconcile[T]) putOffChores() result {
	mayWait := r.facts.hasOnlyChores() && !choresAreAwaited(r.facts.traits, r.host, r.Node.Quotas(r.remoteNamespace()))
	if mayWait && r.queue.PutOff(r.key) {
		return waitFor(fault.CacheBehind)
	}
	return done
}
