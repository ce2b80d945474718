package waitlist

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

func TestACopyHoldsRoomOnTheNodesUnlessNoneWouldTakeIt(t *testing.T) {
	const wrongSelector = "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector."
	b, l := barred{}, newLedger()
	l.hold("pod", "team", pool.Amounts{"gpu": 4}, true)
	l.hold("other", "team", pool.Amounts{"gpu": 2}, true)
	for _, step := range []struct {
		name, message, node string
		gone, changes       bool
		want                int64
	}{
		{name: "new", want: 6},
		{name: "no node matches", message: wrongSelector, changes: true, want: 2},
		{name: "said again", message: wrongSelector, want: 2},
		{name: "one is full", message: "0/2 nodes are available: 1 Insufficient gpu, 1 node(s) had untolerated taint(s).", changes: true, want: 6},
		{name: "one is full of pods", message: "0/1 nodes are available: 1 Too many pods.", want: 6},
		{name: "another scheduler's words", message: "pod group is not ready", want: 6},
		{name: "no node matches again", message: wrongSelector, changes: true, want: 2},
		{name: "bound after all", message: wrongSelector, node: "a", changes: true, want: 6},
		{name: "barred once more", message: wrongSelector, changes: true, want: 2},
		{name: "gone", message: wrongSelector, gone: true, changes: true, want: 6},
	} {
		copied := &corev1.Pod{Spec: corev1.PodSpec{NodeName: step.node}}
		copied.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: step.message}}
		changed := b.see("pod", copied, step.gone)
		if got := b.onNodes(l, nodesOf(4)).Taken["gpu"]; got != step.want || changed != step.changes {
			t.Errorf("%s: %d are taken and changed is %t, want %d and %t", step.name, got, changed, step.want, step.changes)
		}
	}
}

func nodesOf(gpus int64) pool.Machines {
	return pool.Machines{Allocatable: pool.Amounts{"gpu": 2 * gpus}, Largest: pool.Amounts{"gpu": gpus}}
}

func TestAPodThatIsLargerThanEveryNodeHoldsNoneOfThem(t *testing.T) {
	b, l := barred{"copy": {host: "pod"}}, newLedger()
	l.hold("pod", "team", pool.Amounts{"gpu": 4}, true)
	if small, large := b.onNodes(l, nodesOf(3)).Taken["gpu"], b.onNodes(l, nodesOf(4)).Taken["gpu"]; small != 0 || large != 4 {
		t.Errorf("it takes %d of nodes that are too small, and %d of others", small, large)
	}
}
