package leave

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
)

// removeQuotaPods deletes those that no other node would look after.
func (l *Leave) removeQuotaPods(ctx context.Context, work inventory.Work) error {
	pods, err := inventory.List[*corev1.Pod](ctx, l.Host.Core.CoreV1().Pods(metav1.NamespaceAll).List, marks.QuotaPods)
	if err != nil {
		return fmt.Errorf("listing quota pods: %w", err)
	}
	if len(pods) == 0 {
		return nil
	}
	holders, err := l.holders(ctx, work)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if !leavesWith(l.Owner.Node, pod, holders) {
			continue
		}
		if err := l.Host.Pods().Delete(ctx, pod, new(int64(0))); err != nil {
			return fmt.Errorf("deleting a quota pod: %w", err)
		}
	}
	return nil
}

// holders returns the node of each job. The leaving node's come from its work, since it has let go of them by now.
func (l *Leave) holders(ctx context.Context, work inventory.Work) (map[types.UID]string, error) {
	holders, host := map[types.UID]string{}, inventory.New(l.Host)
	for _, kind := range crds.Kinds(l.Known) {
		_, jobs, err := host.Resources(ctx, kind)
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			holders[job.GetUID()] = marks.Holder(job)
		}
	}
	for _, w := range work.Workloads {
		if w.Taken && holders[w.UID] == "" {
			holders[w.UID] = l.Owner.Node
		}
	}
	return holders, nil
}

// leavesWith goes by who holds a quota pod's job, since one member makes most of a pool's. Only without a holder does its maker count.
func leavesWith(node string, pod *corev1.Pod, holders map[types.UID]string) bool {
	var holder string
	if len(pod.OwnerReferences) > 0 {
		holder = holders[pod.OwnerReferences[0].UID]
	}
	return cmp.Or(holder, pod.Labels[marks.QuotaLabel]) == node
}
