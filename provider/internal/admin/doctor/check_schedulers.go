package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// sampledPods bounds the list on a host where every pod names another scheduler, as on GKE Autopilot.
const sampledPods = 500

// checkSchedulers goes by the pods, since no object stands for a scheduler.
func checkSchedulers(ctx context.Context, d *Doctor) []Finding {
	const field = "spec.schedulerName"
	others := fields.AndSelectors(
		fields.OneTermNotEqualSelector(field, corev1.DefaultSchedulerName), fields.OneTermNotEqualSelector(field, marks.ShadowScheduler))
	options := metav1.ListOptions{FieldSelector: others.String(), Limit: sampledPods}
	pods, err := d.Host.Core.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		return cannotLook(err)
	}
	return judgeSchedulers(pods.Items)
}

func judgeSchedulers(pods []corev1.Pod) []Finding {
	names := sets.New[string]()
	for _, pod := range pods {
		names.Insert(pod.Spec.SchedulerName)
	}
	if names.Len() == 0 {
		return nil
	}
	return []Finding{ok("pods on the host name %s; a copy goes to the remote's default scheduler, unless mappings.schedulers names one",
		install.FirstFew(sets.List(names)))}
}
