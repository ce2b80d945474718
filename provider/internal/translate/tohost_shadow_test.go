package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAShadowLacksTheLabelThatSparksWebhookSelects(t *testing.T) {
	labels, _ := eastRules().ShadowMetadata(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
		"sparkoperator.k8s.io/launched-by-spark-operator": "true", "sparkoperator.k8s.io/app-name": "pi",
	}}})
	checkSame(t, "labels", labels, map[string]string{"sparkoperator.k8s.io/app-name": "pi", "farnode.dev/shadow": "east"})
}

func TestAShadowAsksTheHostForNothing(t *testing.T) {
	r := eastRules()
	remote := podWith(t, `{hostNetwork: true, serviceAccountName: admin, volumes: [{name: v, hostPath: {path: /}}],
  containers: [{name: c, image: i, command: [sh], ports: [{containerPort: 80, hostPort: 80}], resources: {limits: {cpu: 8}}}]}`)
	remote.Labels = map[string]string{"app": "a", "inject-flyte-secrets": "true", marks.OwnerLabel: "o"}
	remote.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "c", Resources: &remote.Spec.Containers[0].Resources}}
	shadow := r.Shadow(remote, "team", metav1.OwnerReference{Name: "job"})
	checkSame(t, "spec", shadow.Spec, corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "c", Image: "i", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
			Resources: zeroResources(), SecurityContext: restrictedContainer(),
		}},
		NodeName: "east", SchedulerName: marks.ShadowScheduler, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		SecurityContext: restrictedPod(), TerminationGracePeriodSeconds: new(int64(0)),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
	})
	checkSame(t, "labels", shadow.Labels, map[string]string{"app": "a", marks.ShadowLabel: "east"})
	checkSame(t, "statuses", r.Mirrored(shadow, remote).Status.ContainerStatuses, []corev1.ContainerStatus{{Name: "c"}})
}
