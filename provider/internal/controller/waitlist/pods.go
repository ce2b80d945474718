package waitlist

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// PodsWanted returns how many pods of a remote namespace have been given room and do not exist yet,
// and how many each workload needs that waits for the quota on pods there, in the order of the line.
func (w *Waitlist) PodsWanted(remoteNamespace string) (granted int64, waiting []int64) {
	scope := remoteNamespace
	if w.options.Config.Remote.Namespace != "" {
		scope = ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var short []*waiter
	for _, waiter := range w.waiting {
		isInScope := scope == "" || waiter.Namespace == scope
		if isInScope && waiter.answer.Shortage.IsOfQuotaOnPods() {
			short = append(short, waiter)
		}
	}
	slices.SortFunc(short, func(a, b *waiter) int { return pool.Compare(a.Workload, b.Workload) })
	for _, waiter := range short {
		waiting = append(waiting, waiter.answer.Shortage.Needed)
	}
	usage := w.ledger.usage[scope]
	return usage.Taken[corev1.ResourcePods] - usage.Present[corev1.ResourcePods], waiting
}
