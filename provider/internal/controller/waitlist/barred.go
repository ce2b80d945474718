package waitlist

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// barred holds the copies that the remote's scheduler has turned down, to find those that no node would take even if it were empty.
// They hold nothing of the nodes, or a few pods with a wrong selector or size would keep all other work off them.
// A quota and the config's capacity still count them.
type barred map[types.UID]turnedDown

type turnedDown struct {
	host types.UID
	// everywhere says that lack of room was the reason on no node.
	everywhere bool
}

// see reports whether anything has changed.
func (b barred) see(host types.UID, copied *corev1.Pod, gone bool) bool {
	before := b[copied.UID]
	delete(b, copied.UID)
	if !gone && copied.Spec.NodeName == "" && translate.WhyUnscheduled(copied) != "" {
		b[copied.UID] = turnedDown{host, translate.IsBarredFromNodes(copied)}
	}
	return b[copied.UID] != before
}

// onNodes returns the part of a ledger's sum that takes room on the remote's nodes.
func (b barred) onNodes(l *ledger, machines pool.Machines) pool.Usage {
	taken, counted := pool.Amounts{}, sets.New[types.UID]()
	if len(machines.Allocatable) == 0 {
		return pool.Usage{}
	}
	taken.Add(l.usage[""].Taken, 1)
	for _, pod := range b {
		a := l.accounts[pod.host]
		if a == nil || counted.Has(pod.host) {
			continue
		}
		if pod.everywhere || machines.AreTooSmallFor(a.demand) {
			counted.Insert(pod.host)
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
