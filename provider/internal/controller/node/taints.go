package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// ownTaints returns the taints that farnode puts on the node.
func ownTaints(reachable bool) []corev1.Taint {
	taints := []corev1.Taint{marks.NodeTaint()}
	if !reachable {
		taints = append(taints, corev1.Taint{Key: marks.UnreachableTaint, Effect: corev1.TaintEffectNoSchedule})
	}
	return taints
}

// replaceOwnTaints returns a node's taints with farnode's own replaced, and whether that changed them.
func replaceOwnTaints(actual, desired []corev1.Taint) (taints []corev1.Taint, changed bool) {
	var own []corev1.Taint
	desired = slices.DeleteFunc(slices.Clone(desired), func(t corev1.Taint) bool { return !placement.IsOwnTaint(t) })
	for _, taint := range actual {
		if placement.IsOwnTaint(taint) {
			own = append(own, taint)
		} else {
			taints = append(taints, taint)
		}
	}
	return append(taints, desired...), !slices.Equal(own, desired)
}

// checkSchedulable returns a fault if a Node, which may be nil, takes no new work with these tolerations.
func checkSchedulable(name string, node *corev1.Node, tolerations []corev1.Toleration) error {
	if node == nil {
		return fault.Wait(fault.NodeUnschedulable, "node %q is not registered yet", name)
	}
	if node.Spec.Unschedulable {
		return cordoned(name)
	}
	needsToleration := func(t *corev1.Taint) bool { return placement.KeepsWorkOff(*t) }
	taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, tolerations, needsToleration, false)
	if found {
		return fault.Wait(fault.NodeUnschedulable, "node %q has the taint %s", name, taint.ToString())
	}
	return nil
}

func cordoned(name string) error {
	return fault.Wait(fault.NodeUnschedulable, "node %q is cordoned", name)
}
