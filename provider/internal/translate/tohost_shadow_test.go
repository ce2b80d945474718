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
	checkSame(t, "labels", labels, shadowLabelsWith("sparkoperator.k8s.io/app-name", "pi"))
}

func shadowLabelsWith(key, value string) map[string]string {
	return map[string]string{
		key: value, "farnode.dev/shadow": "east",
		"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none", "kuma.io/sidecar-injection": "disabled",
	}
}

func TestAShadowOptsOutOfMeshesWhateverTheRemotesAdmissionSays(t *testing.T) {
	labels, annotations := eastRules().ShadowMetadata(fromYAML[corev1.Pod](t, `{metadata: {
  labels: {app: a, sidecar.istio.io/inject: "true", security.istio.io/tlsMode: istio, kuma.io/sidecar-injection: enabled},
  annotations: {linkerd.io/inject: enabled, kuma.io/sidecar-injected: "true", openshift.io/scc: anyuid, openshift.io/required-scc: anyuid}}}`))
	checkSame(t, "labels", labels, shadowLabelsWith("app", "a"))
	checkSame(t, "annotations", without(annotations, marks.Ours),
		map[string]string{"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"})
}

func TestAShadowAsksTheHostForNothing(t *testing.T) {
	r := eastRules()
	remote := podWith(t, `{hostNetwork: true, terminationGracePeriodSeconds: 45, serviceAccountName: admin, volumes: [{name: v, hostPath: {path: /}}],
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
		SecurityContext: restrictedPod(), TerminationGracePeriodSeconds: new(int64(45)),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
	})
	checkSame(t, "labels", shadow.Labels, shadowLabelsWith("app", "a"))
	checkSame(t, "statuses", r.Mirrored(shadow, remote).Status.ContainerStatuses, []corev1.ContainerStatus{{Name: "c"}})
}
