package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func toleratingNode(p *corev1.Pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Key: "virtual-kubelet.io/provider", Operator: corev1.TolerationOpExists}}
}

func toleratingEverything(p *corev1.Pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func (r *rig) namingNode(p *corev1.Pod) { p.Spec.NodeSelector, p.Spec.NodeName = nil, r.node }

// createBound plays a second scheduler of the host, which puts a pod with no selector on the node without asking for room.
func (r *rig) createBound(name string, edits ...func(*corev1.Pod)) {
	r.Helper()
	r.create(name, "true", append(edits, func(p *corev1.Pod) { p.Spec.NodeSelector, p.Spec.SchedulerName = nil, "second" })...)
	r.must(r.host.Client.CoreV1().Pods(r.namespace).Bind(r.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Kind: "Node", Name: r.node},
	}, metav1.CreateOptions{}))
}

func TestEachWayOfAskingForTheNodeLeadsThere(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule")
	// Cilium puts this back whenever it is removed, and a cloud's route controller writes the condition every ten seconds.
	r.kubectl("taint", "node", r.node, "node.cilium.io/agent-not-ready=:NoSchedule")
	r.kubectl("patch", "node", r.node, "--subresource=status", "-p",
		`{"status":{"conditions":[{"type":"NetworkUnavailable","status":"True","reason":"NoRouteCreated"}]}}`)
	r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule", "node.cilium.io/agent-not-ready:NoSchedule",
		"node.kubernetes.io/network-unavailable:NoSchedule")

	r.create("tolerant", "true", toleratingNode)
	r.create("gpu", "true", toleratingNode, func(p *corev1.Pod) { p.Spec.NodeSelector["example.com/gpu"] = "a100" })
	r.create("other-scheduler", "true", toleratingNode, func(p *corev1.Pod) { p.Spec.SchedulerName = "second" })
	r.create("named", "true", r.namingNode)
	r.create("named-tolerating-all", "true", r.namingNode, toleratingEverything)
	r.createBound("bound", toleratingNode)
	r.create("queued", "true", func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}} })
	for _, name := range []string{"tolerant", "other-scheduler", "named", "named-tolerating-all", "bound"} {
		r.awaitCopy(name)
	}
	r.equal("the copy's selector", r.awaitCopy("gpu").Spec.NodeSelector, "map[example.com/gpu:a100]")
	r.equal("copies of the gated pod", r.creations("queued"), 0)
	r.kubectl("patch", "pod", "queued", "--type=merge", "-p", `{"spec":{"schedulingGates":null}}`)
	r.awaitCopy("queued")
	r.equal("the route controller's condition", r.awaitCondition(corev1.NodeNetworkUnavailable, corev1.ConditionTrue).Reason, "NoRouteCreated")
}

func TestAPodThatLandsOnTheNodeWithoutOptingInStaysPendingWithoutChurn(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	stray := r.createUnforwarded("stray")
	r.equal("its phase", stray.Status.Phase, corev1.PodPending)
	sandbox.Consistently(t, 3*time.Second, func() error {
		now, err := r.hostPod("stray")
		return wantThat(err == nil && now.ResourceVersion == stray.ResourceVersion, "the pod is still being written")
	})
	r.equal("copies made", r.creations(""), 0)
}
