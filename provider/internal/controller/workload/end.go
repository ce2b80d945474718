package workload

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// finalizerConflicts is how often a finalizer's patch that fails its own test is put down to a cache that is behind.
const finalizerConflicts = 3

func (r *reconcile[T]) warnStillRuns() result {
	r.Events.Warn(r.host, fault.HostOperator, fmt.Sprintf(
		"the host's own operator has ended this job, but on remote %q its copy runs on; delete the job to stop that", r.Remote.Name))
	return done
}

func (r *reconcile[T]) reportLoss() result {
	message := fmt.Sprintf("its copy on remote %q was deleted before it ended", r.Remote.Name)
	if !r.hasCopy() {
		message = fmt.Sprintf("its copy on remote %q is gone, and how it ended is not known", r.Remote.Name)
	}
	var reported result
	if lost := r.kind.reporter.Lost(r.Config, r.host, message); isNil(lost) {
		reported = hostResult("delete it from", r.hostAPI.DeleteUnchanged(r.ctx, r.host))
	} else {
		reported = r.writeStatus(lost, marks.Manager)
	}
	if reported.isDone() {
		r.Events.Warn(r.host, fault.Lost, message)
	}
	return reported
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

func (r *reconcile[T]) failHostPod() result {
	failed := r.kind.reporter.Failed(r.host, &fault.Fault{Message: "the pod was deleted before it ended"})
	return r.writeStatus(failed, marks.Manager)
}
