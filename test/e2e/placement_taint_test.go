package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestPodsThatTolerateTheTaintAreTheSchedulersUntilItGivesUp(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	tolerate := func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: "virtual-kubelet.io/provider", Operator: corev1.TolerationOpExists}}
	}
	r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule")
	r.create("scheduled", "true", tolerate)
	r.create("gpu", "true", tolerate, func(p *corev1.Pod) { p.Spec.NodeSelector["example.com/gpu"] = "a100" })
	r.create("queued", "true", func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}} })

	r.awaitCopy("scheduled")
	r.equal("the copy's selector", r.awaitCopy("gpu").Spec.NodeSelector, "map[example.com/gpu:a100]")
	var bound []string
	for _, request := range r.host.Audit(t, sandbox.By(r.hostUser)) {
		if request.Object.Subresource == "binding" {
			bound = append(bound, request.Object.Name)
		}
	}
	r.equal("pods that farnode bound", bound, "[gpu]")

	r.kubectl("patch", "pod", "queued", "--type=merge", "-p", `{"spec":{"schedulingGates":null}}`)
	r.awaitCopy("queued")
}

func TestAPodThatLandsOnTheNodeWithoutOptingInStaysPendingWithoutChurn(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {nodeSelector: {farnode.dev/cluster: $NODE}, tolerations: [{operator: Exists}],
  containers: [{name: main, image: "$BUSYBOX"}]}}}}`)
	r.create("tolerant", "true", func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: r.node}
		p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	pods := func(fields string) string {
		return r.kubectl("get", "pods", "-o", "jsonpath={range .items[*]}"+fields+" {end}")
	}
	sandbox.Eventually(t, func() error {
		got := pods("{.status.phase}/{.status.reason}")
		return wantThat(got == "Pending/NotForwarded Pending/NotForwarded ", "the pods are %s", got)
	})
	versions := pods("{.metadata.resourceVersion}")
	sandbox.Consistently(t, 3*time.Second, func() error {
		return wantThat(pods("{.metadata.resourceVersion}") == versions, "the pods are still being written")
	})
	r.equal("copies made", r.creations(""), 0)
}
