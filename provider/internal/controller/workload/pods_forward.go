package workload

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// predecessorSlack is how long past its grace period an earlier pod of the same name is waited for.
const predecessorSlack = 10 * time.Second

func (k podKind) Accept(r *podReconcile) (ours bool, accepted result) {
	choice, err := r.Policy.Pod(r.ctx, r.host)
	if err != nil {
		return false, resultOf(err)
	}
	if !choice.Wanted {
		return false, resultOf(fault.Wait(fault.NotForwarded,
			"node %q stands for another cluster, and runs only pods that select a farnode.dev label or tolerate %s by its key, "+
				"and none of a DaemonSet", k.node, marks.ProviderTaint))
	}
	for _, resources := range k.resources {
		if err := resources.checkHostPod(r.ctx, k.tracer, r.host); err != nil {
			return false, resultOf(err)
		}
	}
	return true, resultOf(choice.Refusal)
}

func (podKind) Translate(r *podReconcile) (translate.Copy[*corev1.Pod], error) {
	copied, err := r.adaptingRules().Pod(r.host)
	if err == nil {
		r.warnOfHostServices(translate.PodAddresses(r.host.Namespace, copied.Object))
	}
	return copied, err
}

func (podKind) CreateGated(r *podReconcile) result {
	first := r.translated.Object
	first.OwnerReferences = []metav1.OwnerReference{r.anchor}
	for _, wanted := range []*corev1.Pod{first, translate.UnderSpareName(first, marks.SourceOf(r.host))} {
		created, err := r.remoteAPI.Create(r.ctx, wanted)
		if err == nil {
			r.copy = created
			if dropped := translate.DroppedFields(wanted, created); len(dropped) > 0 {
				r.Events.Warn(r.host, "FieldsDropped", fmt.Sprintf("remote %q did not keep %s", r.Remote.Name, strings.Join(dropped, ", ")))
			}
			return done
		}
		if !apierrors.IsAlreadyExists(err) {
			return r.remoteResult(err, "creating", wanted.Namespace)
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
		"other pods hold both names that the copy could have in %q on remote %q", first.Namespace, r.Remote.Name))
}

func mayStillRun(predecessor *corev1.Pod, now time.Time) bool {
	return predecessor.DeletionTimestamp == nil || now.Sub(predecessor.DeletionTimestamp.Time) < predecessorSlack
}

func (podKind) Ungate(r *podReconcile) result {
	patch, err := translate.Ungate(r.copy)
	if err != nil {
		return resultOf(err)
	}
	return patchPod(r, patch).neverRefusal()
}

func patchPod(r *podReconcile, patches ...translate.PodPatch) result {
	for _, patch := range patches {
		patched, err := r.remoteAPI.Patch(r.ctx, r.copy, types.StrategicMergePatchType, patch.Data, patch.Subresources...)
		if apierrors.IsNotFound(err) && len(patch.Subresources) == 0 {
			return r.waitUpTo(soon, fault.CopyChanged)
		}
		if err != nil {
			resource := strings.Join(append([]string{"pods"}, patch.Subresources...), "/")
			return resultOf(r.Remote.Fault(err, "patching", resource, r.copy.Namespace))
		}
		r.copy = r.copies.Observe(patched)
	}
	return done
}
