package doctor

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

func checkDeployment(ctx context.Context, d *Doctor) []Finding {
	if d.Installed == nil {
		return []Finding{skip("none in namespace %q, so the settings are those of doctor's flags", d.Namespace)}
	}
	pods, err := install.Pods(ctx, d.Host, d.Installed.Deployment)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	d.sawPods, d.pods = true, pods
	return []Finding{judgeDeployment(d.Owner.Node, d.Image, d.Installed.Deployment, pods)}
}

func judgeDeployment(node, image string, deployment *appsv1.Deployment, pods []corev1.Pod) Finding {
	switch problem := install.RolloutProblem(deployment, pods); {
	case problem == nil:
		return ok("%d of %d replicas are ready, with image %s", deployment.Status.ReadyReplicas, *deployment.Spec.Replicas, image)
	case problem.Fix != "":
		return fail(problem.Cause, problem.Fix)
	default:
		describe := fmt.Sprintf("kubectl -n %s describe pods -l %s", deployment.Namespace, install.Labels(node))
		return warn(problem.Cause, "if that lasts, see: "+describe)
	}
}
