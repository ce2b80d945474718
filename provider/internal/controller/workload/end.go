package workload

import (
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// finalizerConflicts is how often a finalizer's patch that fails its own test is put down to a cache that is behind.
const finalizerConflicts = 3

// stopSlack is how long past its grace period a copy may take to stop before the host is told.
const stopSlack = 90 * time.Second

func (r *reconcile[T]) warnStillRuns() result {
	r.Events.Warn(r.host, fault.HostOperator, fmt.Sprintf(
		"the host's own operator has ended this job, but on remote %q its copy runs on; delete the job to stop that", r.Remote.Name))
	return done
}

func (r *reconcile[T]) reportLoss() result {
	if r.record.Overdue != (marks.Overdue{}) {
		return r.reportOverdue()
	}
	message := fmt.Sprintf("its copy on remote %q was deleted before it ended", r.Remote.Name)
	switch {
	case r.hasCopy():
	case r.facts.attempted && r.memory.get(r.host.GetUID()).vanished == nil:
		message = fmt.Sprintf("it was being sent to remote %q, which has no copy now; whether one ran is not known", r.Remote.Name)
	default:
		message = fmt.Sprintf("its copy on remote %q is gone, and how it ended is not known", r.Remote.Name)
	}
	message = r.withDeletion(message)
	var reported result
	if lost := r.kind.reporter.Lost(r.Config, r.host, r.copy, message); isNil(lost) {
		reported = hostResult("delete it from", r.hostAPI.DeleteUnchanged(r.ctx, r.host))
	} else {
		reported = r.writeLoss(lost)
	}
	if apierrors.IsInvalid(reported.err) && r.hasCopy() {
		// The host rejects some detail of the copy's end, so it gets the loss alone.
		var none T
		if lost := r.kind.reporter.Lost(r.Config, r.host, none, message); !isNil(lost) {
			reported = r.writeLoss(lost)
		}
	}
	if reported.isDone() {
		r.Events.Warn(r.host, fault.Lost, message)
	}
	return reported
}

// writeLoss ends the host object: by its status or, where no status can, on its record.
func (r *reconcile[T]) writeLoss(lost T) result {
	written := r.writeStatus(lost, marks.Manager)
	if recordsLoss := r.facts.hasOperator && r.kind.definition.RecordsLoss(); !recordsLoss || !written.isDone() {
		return written
	}
	record := r.record
	record.Lost = true
	if written = r.writeRecord(r.ctx, record); written.isDone() {
		r.noteEditsBeforeEnd(kinds.Failed)
	}
	return written
}

func (r *reconcile[T]) showStopping() result {
	message := fmt.Sprintf("its copy on remote %q is being deleted", r.Remote.Name)
	return r.writeStatus(r.kind.reporter.Stopping(r.host, r.copy, r.withDeletion(message)), marks.Manager)
}

// awaitStop waits for as long as it takes, and says so once that is longer than it should.
func (r *reconcile[T]) awaitStop() result {
	due := r.copy.GetDeletionTimestamp()
	if due == nil {
		return waitFor(fault.CopyStopping)
	}
	left := stopSlack + due.Sub(r.Remote.Now())
	if left <= 0 {
		r.Events.Warn(r.host, fault.CopyStopping, fmt.Sprintf(
			"its copy on remote %q should have stopped by now, and may still run on a node that is silent; "+
				"if you know that it does not, delete this with --force", r.Remote.Name))
	}
	return r.waitUpTo(left, fault.CopyStopping)
}

// awaitPods has the garbage collector stop the pods of a custom resource that is being deleted, and waits until they have gone.
// It would not start on them while farnode's finalizer holds their owner.
func (r *reconcile[T]) awaitPods() result {
	if r.recalled {
		return done
	}
	if r.awaitsDependents() {
		return r.awaitStop()
	}
	if _, asked := r.memory.inForeground.Get(r.copy.GetUID()); !asked {
		return worst(r.deleteInForeground(), r.waitUpTo(time.Second, fault.CopyStopping))
	}
	// The cache may not show that request yet.
	if read := r.readCopyLive(); !read.isDone() || !r.awaitsDependents() {
		return read
	}
	return waitFor(fault.CopyStopping)
}

func (r *reconcile[T]) awaitsDependents() bool {
	return slices.Contains(r.copy.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

func (r *reconcile[T]) deleteInForeground() result {
	if _, asked := r.memory.inForeground.Get(r.copy.GetUID()); asked {
		return done
	}
	err := r.remoteAPI.DeleteInForeground(r.ctx, r.copy)
	if err == nil {
		r.memory.inForeground.Add(r.copy.GetUID(), true)
	}
	return r.remoteResult(err, "deleting", r.copy.GetNamespace()).neverRefusal()
}

func (r *reconcile[T]) mirrorStopping() result {
	if mirrored := r.mirror(); holdsUpStop(mirrored) {
		return mirrored
	}
	return done
}

// holdsUpStop lets no status keep a copy running: neither one that can wait, nor one that the host will never accept.
func holdsUpStop(mirrored result) bool {
	return !mirrored.isDone() && !mirrored.isPostponed() && !apierrors.IsInvalid(mirrored.err)
}

func (r *reconcile[T]) deleteCopy(graceSeconds *int64) result {
	err := r.remoteAPI.Delete(r.ctx, r.copy, graceSeconds)
	return r.remoteResult(err, "deleting", r.copy.GetNamespace()).neverRefusal()
}

// removeFinalizer takes farnode's finalizer off the copy, and nobody else's.
func (r *reconcile[T]) removeFinalizer() result {
	patch := marks.RemoveFinalizer(r.copy)
	if patch == nil {
		return done
	}
	if recorded := r.recordNow(); !recorded.isDone() {
		return recorded
	}
	hostStays := !isNil(r.host) && r.host.GetDeletionTimestamp() == nil
	if held := nameHeldFor(r.copy, hostStays, r.Remote.Now()); held > 0 && !r.namespaceIsDeleted() {
		return r.holdName(held)
	}
	patched, err := r.remoteAPI.Patch(r.ctx, r.copy, types.JSONPatchType, patch)
	switch {
	case err == nil:
		r.copies.Observe(patched)
		return done
	case apierrors.IsNotFound(err):
		return done
	case apierrors.IsInvalid(err) && r.queue.NumRequeues(r.key) < finalizerConflicts:
		return resultOf(apierrors.NewConflict(r.remoteAPI.GVR.GroupResource(), r.copy.GetName(), err))
	default:
		return r.remoteResult(err, "removing the finalizer of", r.copy.GetNamespace()).neverRefusal()
	}
}

// holdName leaves the finalizer on for a while. If the copy is being deleted, its pods go now all the same.
func (r *reconcile[T]) holdName(duration time.Duration) result {
	r.recheckAfter(duration)
	if r.copy.GetDeletionTimestamp() == nil {
		return done
	}
	return r.deleteInForeground()
}

func (r *reconcile[T]) failHostPod() result {
	failed := r.kind.reporter.Failed(r.host, &fault.Fault{Message: "the pod was deleted before it ended"})
	return r.writeStatus(failed, marks.Manager)
}
