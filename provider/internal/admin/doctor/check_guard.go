package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

func checkEvictionGuard(_ context.Context, d *Doctor) []Finding { return judgeEvictionGuard(d.node) }

func judgeEvictionGuard(node *corev1.Node) []Finding {
	const label = "node.kubernetes.io/exclude-disruption"
	if _, has := node.Labels[label]; has {
		return nil
	}
	return []Finding{warn("the node lacks the label "+label+
		", so while it is Ready the host evicts pods even if all its real nodes fail at once", upgradeFix)}
}
