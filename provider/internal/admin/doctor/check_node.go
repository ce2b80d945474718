package doctor

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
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
		return fail("it is cordoned, and takes no new work", "kubectl uncordon "+name)
	}
	for _, taint := range node.Spec.Taints {
		if isUnexpected(taint) {
			return warn("it has the taint "+taint.ToString()+", and takes only pods that tolerate that",
				fmt.Sprintf("kubectl taint node %s %s-", name, taint.Key))
		}
	}
	return ok("Ready, served by %s", node.Status.NodeInfo.ContainerRuntimeVersion)
}

// isUnexpected reports whether a taint keeps pods away, and is neither farnode's nor Kubernetes's.
func isUnexpected(taint corev1.Taint) bool {
	expected := taint.Key == marks.ProviderTaint || marks.Ours(taint.Key) || strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	return !expected && taint.Effect != corev1.TaintEffectPreferNoSchedule
}
