package leave

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
)

// removeQuotaPods deletes those of the node's jobs, and all that the node has made. Another node makes again those that it needs.
func (l *Leave) removeQuotaPods(ctx context.Context, work inventory.Work) error {
	pods, err := inventory.List[*corev1.Pod](ctx, l.Host.Core.CoreV1().Pods(metav1.NamespaceAll).List, marks.QuotaPods)
	if err != nil {
		return fmt.Errorf("listing quota pods: %w", err)
	}
	for _, pod := range pods {
		isOwner := func(w inventory.Workload) bool {
			return w.Taken && w.Resource != nil && len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].UID == w.Resource.GetUID()
		}
		if pod.Labels[marks.QuotaLabel] != l.Owner.Node && !slices.ContainsFunc(work.Workloads, isOwner) {
			continue
		}
		if err := l.Host.Pods().Delete(ctx, pod, new(int64(0))); err != nil {
			return fmt.Errorf("deleting a quota pod: %w", err)
		}
	}
	return nil
}
