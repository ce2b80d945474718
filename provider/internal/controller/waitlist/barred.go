package waitlist

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// barred holds the copies that no node of the remote would take even if it were empty, each with the UID of its host pod.
// They hold nothing of those nodes, or a few pods with a wrong selector would keep all other work off them.
// A quota and the config's capacity still count them.
type barred map[types.UID]types.UID

// see reports whether anything has changed.
func (b barred) see(host types.UID, copied *corev1.Pod, gone bool) bool {
	_, was := b[copied.UID]
	is := !gone && translate.IsBarredFromNodes(copied)
	if delete(b, copied.UID); is {
		b[copied.UID] = host
	}
	return is != was
}

// onNodes returns the part of a ledger's sum that takes room on the remote's nodes.
func (b barred) onNodes(l *ledger) pool.Usage {
	taken, counted := pool.Amounts{}, sets.New[types.UID]()
	taken.Add(l.usage[""].Taken, 1)
	for _, host := range b {
		if a := l.accounts[host]; a != nil && !counted.Has(host) {
			counted.Insert(host)
			taken.Add(a.demand, -1)
		}
	}
	return pool.Usage{Taken: taken}
}

// SeeCopy is told of each change of a host pod's copy.
func (w *Waitlist) SeeCopy(host types.UID, copied *corev1.Pod, gone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.barred.see(host, copied, gone) {
		w.roomChanged()
	}
}
