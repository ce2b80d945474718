package node

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// Cordon is what an administrator has done to the Node to keep work off it. A Node that is made again starts with it.
type Cordon struct {
	Unschedulable bool           `json:"unschedulable,omitempty"`
	Taints        []corev1.Taint `json:"taints,omitempty"`
}

// cordonOf leaves out Kubernetes' own taints, such as that of a machine which has shut down: nobody would lift them from a new Node.
func cordonOf(node *corev1.Node) Cordon {
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		ofKubernetes := strings.HasPrefix(t.Key, "node.kubernetes.io/") || strings.HasPrefix(t.Key, "node.cloudprovider.kubernetes.io/")
		return ofKubernetes || !placement.KeepsWorkOff(t)
	})
	return Cordon{Unschedulable: node.Spec.Unschedulable, Taints: taints}
}

// StoreOn writes the cordon on the leader's Lease, which outlives both the Node and farnode's process.
func (c Cordon) StoreOn(lease *metav1.ObjectMeta) {
	if !c.Unschedulable && len(c.Taints) == 0 {
		delete(lease.Annotations, marks.CordonAnnotation)
		return
	}
	text, err := json.Marshal(c)
	utilruntime.Must(err)
	metav1.SetMetaDataAnnotation(lease, marks.CordonAnnotation, string(text))
}

// storedCordon takes a text that it cannot read for a cordon, which is the safe guess and easy to undo.
func storedCordon(lease metav1.Object) (c Cordon) {
	text, stored := lease.GetAnnotations()[marks.CordonAnnotation]
	if stored && json.Unmarshal([]byte(text), &c) != nil {
		return Cordon{Unschedulable: true}
	}
	return c
}
