package doctor

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func checkAddress(ctx context.Context, d *Doctor) []Finding {
	// kindnet makes no route to a Node that has no range for pods.
	if d.node.Spec.PodCIDR == "" {
		return judgeAddress(d.node, false)
	}
	kindnets, err := d.Host.Core.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kindnet"})
	if err != nil {
		return cannotLook(err)
	}
	return judgeAddress(d.node, len(kindnets.Items) > 0)
}

func judgeAddress(node *corev1.Node, kindnet bool) []Finding {
	internal := slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	switch {
	case kindnet && internal:
		return []Finding{fail("the host runs kindnet, which crashes on every other machine at a route by way of the node's InternalIP",
			"set kubeletAPI.addressType to Hostname; if farnode does not know that key, "+upgradeFix)}
	case kindnet:
		return []Finding{ok("the host runs kindnet, which makes no route to the node, since that has no InternalIP")}
	case !internal && len(node.Status.Addresses) > 0:
		return []Finding{ok("its type is %s, so no machine routes by it; for a metrics-server or Prometheus that reads only InternalIP, "+
			"set kubeletAPI.addressType", node.Status.Addresses[0].Type)}
	}
	return nil
}
