package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
)

// coresPerDNSPod is the setting of Kubernetes' own add-on.
const coresPerDNSPod = 256

func checkDNSAutoscaler(ctx context.Context, d *Doctor) []Finding {
	deployments, err := inventory.List[*appsv1.Deployment](ctx, d.Host.Core.AppsV1().Deployments(metav1.NamespaceSystem).List, "")
	if err != nil {
		return cannotLook(err)
	}
	return judgeDNSAutoscaler(d.node, deployments)
}

func judgeDNSAutoscaler(node *corev1.Node, deployments []*appsv1.Deployment) []Finding {
	var scalers []string
	for _, deployment := range deployments {
		if slices.ContainsFunc(deployment.Spec.Template.Spec.Containers, isProportionalAutoscaler) {
			scalers = append(scalers, nameOf(deployment))
		}
	}
	if len(scalers) == 0 {
		return nil
	}
	cores := node.Status.Allocatable.Cpu().Value()
	detail := fmt.Sprintf("%s scales by the host's size, and counts the node as one more, with a core count of %d",
		install.FirstFew(scalers), cores)
	if cores >= coresPerDNSPod {
		return []Finding{warn(fmt.Sprintf("%s: about %d more pods", detail, cores/coresPerDNSPod), upgradeFix)}
	}
	return []Finding{ok("%s", detail)}
}

func isProportionalAutoscaler(c corev1.Container) bool {
	return strings.Contains(c.Image, "cluster-proportional-autoscaler")
}
