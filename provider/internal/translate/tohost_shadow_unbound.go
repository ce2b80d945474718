package translate

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// UnboundShadow returns a shadow for a host whose admission gates it, since the API refuses a gate beside a node name.
func UnboundShadow(shadow *corev1.Pod) *corev1.Pod {
	unbound := shadow.DeepCopy()
	// No scheduler takes a shadow. The selector holds even if a webhook gives it to one.
	unbound.Spec.NodeName, unbound.Spec.NodeSelector = "", map[string]string{marks.ClusterLabel: shadow.Spec.NodeName}
	metav1.SetMetaDataAnnotation(&unbound.ObjectMeta, marks.KueueParentAnnotation, marks.ShadowScheduler)
	return unbound
}

// UngateShadow returns the strategic merge patch that lets an UnboundShadow be bound. No gate matters to a pod that never runs.
// Kueue would never remove its finalizer from a pod that has no Workload.
func UngateShadow(shadow *corev1.Pod) ([]byte, error) {
	metadata := map[string]any{"uid": shadow.UID}
	if len(shadow.Finalizers) > 0 {
		metadata["$deleteFromPrimitiveList/finalizers"] = []string{marks.KueueFinalizer}
	}
	return json.Marshal(map[string]any{"metadata": metadata, "spec": map[string]any{"schedulingGates": nil}})
}
