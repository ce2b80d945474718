package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement"
)

func checkNode(_ context.Context, d *Doctor) []Finding {
	return []Finding{judgeNode(d.Owner.Node, d.node)}
}

func judgeNode(name string, node *corev1.Node) Finding {
	if node == nil {
		return fail("the host has no node "+name, "farnode registers it when it starts; mend the other failures")
	}
	if ready := placement.NodeCondition(node, corev1.NodeReady); ready.Status != corev1.ConditionTrue {
		return fail("it is not Ready: "+ready.Message, "farnode must run, and reach the remote; mend the other failures")
	}
	if node.Spec.Unschedulable {
		return fail("it is cordoned, and takes no new work of any kind", "kubectl uncordon "+name)
	}
	for _, taint := range node.Spec.Taints {
		if placement.IsStartUpTaint(taint) && taint.Effect == corev1.TaintEffectNoExecute {
			return warn("it has the taint "+taint.ToString()+", by which the host evicts the node's pods",
				"have the program that sets it pass over this node, or give it the effect NoSchedule")
		}
		if placement.KeepsWorkOff(taint) {
			return warn("it has the taint "+taint.ToString()+", and takes only pods that tolerate that",
				fmt.Sprintf("kubectl taint node %s %s-", name, taint.Key))
		}
	}
	return ok("Ready, served by %s", node.Status.NodeInfo.ContainerRuntimeVersion)
}
