package workload

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A job that is deleted in the foreground stays until its pods have gone. The host's garbage collector sees none that it must
// wait for, so an admission policy keeps it from taking its finalizer off, and the steps here do that once the copy has gone.
//
// A finalizer of farnode's own would hold up every other deletion too, for as long as farnode is down. This one goes
// with any later deletion that does not ask for the foreground.

// waitsInForeground reports whether a job's deletion waits for this node.
func (f facts) waitsInForeground() bool {
	return f.hasOperator && f.host.inForeground && !f.isNew()
}

func (r *reconcile[T]) noteForeground() result {
	r.Events.Note(r.host, fault.CopyStopping, fmt.Sprintf(
		"it goes once its pods on remote %q have gone; to stop waiting, delete it again without --cascade=foreground", r.Remote.Name))
	return done
}

// endForeground does not leave that to the garbage collector, whose pause between two tries grows to a quarter of an hour.
func (r *reconcile[T]) endForeground() result {
	_, err := r.hostAPI.Patch(r.ctx, r.host, types.JSONPatchType, marks.WithoutFinalizer(r.host, metav1.FinalizerDeleteDependents))
	if apierrors.IsInvalid(err) && r.queue.NumRequeues(r.key) < finalizerConflicts {
		return resultOf(apierrors.NewConflict(r.hostAPI.GVR.GroupResource(), r.key.Name, err))
	}
	return hostResult("finish its deletion on", err)
}
