package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// predecessorSlack is how long past its grace period an earlier pod of the same name is waited for.
const predecessorSlack = 10 * time.Second

// createGated needs no lease and no live read, since a copy that should not have been made never runs.
func (r *reconcile[T]) createGated() result {
	first := r.translated.Object
	first.SetOwnerReferences([]metav1.OwnerReference{r.anchor})
	for _, wanted := range r.kind.gate.UnderEachName(first, marks.SourceOf(r.host)) {
		created, err := r.remoteAPI.Create(r.ctx, wanted)
		if err == nil {
			r.copy = created
			if dropped := r.kind.gate.DroppedFields(wanted, created); len(dropped) > 0 {
				r.Events.Warn(r.host, "FieldsDropped", fmt.Sprintf("remote %q did not keep %s", r.Remote.Name, strings.Join(dropped, ", ")))
			}
			return done
		}
		if !apierrors.IsAlreadyExists(err) {
			return r.remoteResult(err, "creating", wanted.GetNamespace())
		}
		holder, found := r.readNameHolder(r.ctx, wanted)
		if !found.isDone() || r.hasCopy() {
			return found
		}
		if source, ours := r.sourceOf(holder); ours && source.NamespacedName == r.key && mayStillRun(holder, time.Now()) {
			// A StatefulSet relies on never having two pods of one name at once.
			return resultOf(fault.Wait(fault.NameTaken, "an earlier pod of this name is still stopping on remote %q", r.Remote.Name))
		}
	}
	return resultOf(fault.Wait(fault.NameTaken,
		"other pods hold both names that the copy could have in %q on remote %q", first.GetNamespace(), r.Remote.Name))
}

func mayStillRun(predecessor metav1.Object, now time.Time) bool {
	graceEnds := predecessor.GetDeletionTimestamp()
	return graceEnds == nil || now.Sub(graceEnds.Time) < predecessorSlack
}

// readNameHolder returns whatever has a name on the remote, after a create was told that it exists.
// If an earlier attempt made it, it becomes r.copy.
func (r *reconcile[T]) readNameHolder(ctx context.Context, wanted T) (T, result) {
	holder, err := r.remoteAPI.Live(ctx, wanted.GetNamespace(), wanted.GetName())
	switch {
	case err != nil:
		return holder, r.remoteResult(err, "reading", wanted.GetNamespace()).neverRefusal()
	case isNil(holder):
		return holder, r.waitUpTo(soon, fault.CopyChanged)
	case r.isOwn(holder):
		r.copy = holder
	}
	return holder, done
}
