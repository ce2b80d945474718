package inventory

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/farnode/farnode/provider/internal/marks"
)

// BoundElsewhere returns the pods that a node has claimed, and that somebody has bound to another. Of leaves them out,
// since finding them takes the metadata of every pod.
func (i *Inventory) BoundElsewhere(ctx context.Context, node string) (found []Workload, err error) {
	elsewhere := fields.AndSelectors(fields.OneTermNotEqualSelector("spec.nodeName", ""), fields.OneTermNotEqualSelector("spec.nodeName", node))
	pods := i.host.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods"))
	all, err := List[*metav1.PartialObjectMetadata](ctx, pods.List, elsewhere.String())
	if err != nil {
		return nil, fmt.Errorf("listing pods on the host: %w", err)
	}
	for _, listed := range all {
		if marks.Holder(listed) != node {
			continue
		}
		pod, err := i.host.Pods().Live(ctx, listed.Namespace, listed.Name)
		if err != nil {
			return nil, fmt.Errorf("reading pod %s/%s on the host: %w", listed.Namespace, listed.Name, err)
		}
		if pod != nil && marks.Holder(pod) == node {
			found = append(found, describePod(pod))
		}
	}
	return found, nil
}
