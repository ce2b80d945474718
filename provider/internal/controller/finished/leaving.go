package finished

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/placement"
)

// recountTimeout is how long a quota's status may take to show a deletion.
const recountTimeout = 30 * time.Second

// leaving counts the deletions that each quota's status has yet to show. Without it, more copies would go for the same lack.
type leaving struct {
	// mu also covers the reading of the quotas, so that no older status is taken in after a newer one.
	mu      sync.Mutex
	byQuota map[types.UID]deletions
}

type deletions struct {
	// used is what the status last showed.
	used, count int64
	last        time.Time
}

// observe takes each fall of a quota's use for some of the deletions, and returns the quotas by namespace.
func (l *leaving) observe(read func() []*corev1.ResourceQuota, now time.Time) map[string][]quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	byNamespace, byQuota := map[string][]quota{}, map[types.UID]deletions{}
	for _, q := range read() {
		d, used := l.byQuota[q.UID], q.Status.Used[placement.CountOfPods]
		fall := max(0, d.used-used.Value())
		d.used, d.count = used.Value(), max(0, d.count-fall)
		if now.Sub(d.last) > recountTimeout {
			d.count = 0
		}
		byQuota[q.UID] = d
		byNamespace[q.Namespace] = append(byNamespace[q.Namespace], quota{q, d.count})
	}
	l.byQuota = byQuota
	return byNamespace
}

// add comes before the deletion, whose effect may be seen before its answer. A count of -1 takes that back.
func (l *leaving) add(quota types.UID, count int64, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if d, found := l.byQuota[quota]; found {
		d.count, d.last = d.count+count, now
		l.byQuota[quota] = d
	}
}
