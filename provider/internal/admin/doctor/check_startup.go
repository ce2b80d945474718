package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement"
)

func checkStartUp(_ context.Context, d *Doctor) []Finding { return judgeStartUp(d.node) }

// judgeStartUp explains what the host's network plugin and cloud put on a Node whose machine they have yet to set up.
// They would put it back, so nobody is told to remove it.
func judgeStartUp(node *corev1.Node) (findings []Finding) {
	for _, taint := range node.Spec.Taints {
		if placement.IsStartUpTaint(taint) && taint.Effect != corev1.TaintEffectNoExecute {
			findings = append(findings, ok("the taint %s waits for an agent on a machine, and stops no work here", taint.ToString()))
		}
	}
	if network := placement.NodeCondition(node, corev1.NodeNetworkUnavailable); network.Status == corev1.ConditionTrue {
		findings = append(findings, ok("the host has set NetworkUnavailable (%s), as it has no route to the node; that stops no work here",
			network.Reason))
	}
	return findings
}
