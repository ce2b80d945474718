package placement

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/marks"
)

// maxFullQuotas bounds what the remote can put on the node's Lease.
const maxFullQuotas = 32

// FullQuota is one key of a ResourceQuota on the remote, of which nothing is left.
type FullQuota struct {
	Namespace string              `json:"namespace"`
	Name      string              `json:"name"`
	Resource  corev1.ResourceName `json:"resource"`
	Used      resource.Quantity   `json:"used"`
	Hard      resource.Quantity   `json:"hard"`
}

// FullQuotas are in the order of their names. They are JSON in marks.FullQuotasAnnotation.
type FullQuotas []FullQuota

// FullOf looks at every key, also those that are no part of a node's capacity, such as a count of Secrets.
func FullOf(quotas []*corev1.ResourceQuota) (full FullQuotas) {
	for _, q := range quotas {
		for key, hard := range q.Spec.Hard {
			used := q.Status.Used[key]
			// An owner bans load balancers or GPUs with a limit of 0, and that is no trouble.
			isBan := hard.IsZero() && used.IsZero() && !bindsEveryPod(q, key)
			if used.Cmp(hard) >= 0 && !isBan {
				full = append(full, FullQuota{q.Namespace, q.Name, key, used.DeepCopy(), hard.DeepCopy()})
			}
		}
	}
	slices.SortFunc(full, func(a, b FullQuota) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Resource, b.Resource))
	})
	return full[:min(len(full), maxFullQuotas)]
}

func bindsEveryPod(q *corev1.ResourceQuota, key corev1.ResourceName) bool {
	name, _ := NodeResource(key)
	return !IsScoped(q) && slices.Contains([]corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory}, name)
}

// PublishedFullQuotas reads a node's Lease.
func PublishedFullQuotas(lease metav1.Object) (full FullQuotas) {
	if err := json.Unmarshal([]byte(lease.GetAnnotations()[marks.FullQuotasAnnotation]), &full); err != nil {
		return nil
	}
	return full
}

// Annotation returns the value for marks.FullQuotasAnnotation.
func (f FullQuotas) Annotation() string {
	text, err := json.Marshal(f)
	utilruntime.Must(err)
	return string(text)
}

// String is empty if none is full.
func (f FullQuotas) String() string {
	var parts []string
	for _, q := range f {
		parts = append(parts, fmt.Sprintf("%s %s of %s in %s/%s", q.Resource, &q.Used, &q.Hard, q.Namespace, q.Name))
	}
	if len(parts) == 0 {
		return ""
	}
	return "the remote's quota is full: " + strings.Join(parts, ", ")
}
