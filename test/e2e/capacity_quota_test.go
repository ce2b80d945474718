package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// checkOffer compares the node with a list such as "cpu=3/4 pods=none": what it really has to allocate and its capacity,
// or no known amount.
func (r *rig) checkOffer(want string) error {
	node, err := r.hostNode()
	if err != nil {
		return err
	}
	var known corev1.ResourceList
	if err := json.Unmarshal([]byte(node.Annotations["farnode.dev/allocatable"]), &known); err != nil {
		return err
	}
	var got []string
	for entry := range strings.FieldsSeq(want) {
		name, _, _ := strings.Cut(entry, "=")
		total := node.Status.Capacity[corev1.ResourceName(name)]
		if free, isKnown := known[corev1.ResourceName(name)]; isKnown {
			got = append(got, fmt.Sprintf("%s=%s/%s", name, &free, &total))
		} else {
			got = append(got, name+"=none")
		}
	}
	return wantThat(strings.Join(got, " ") == want, "the node offers %s, want %s", got, want)
}

func (r *rig) awaitOffer(want string) {
	r.Helper()
	sandbox.Eventually(r, func() error { return r.checkOffer(want) })
}

func (r *rig) setRemoteQuota(hard string) {
	r.Helper()
	r.remote.Apply(r, r.remoteNamespace, "{apiVersion: v1, kind: ResourceQuota, metadata: {name: share}, spec: {hard: {"+hard+"}}}")
}

func needingDevices(name corev1.ResourceName, count int64) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{name: *resource.NewQuantity(count, resource.DecimalSI)}
	}
}

// selectingPool is for a rig whose pool has the name of its node.
func (r *rig) selectingPool(p *corev1.Pod) {
	p.Spec.NodeSelector = map[string]string{"farnode.dev/pool": r.node}
}

func inOwnPool(r *rig, options *sandbox.FarnodeOptions) {
	options.Flags = append(options.Flags, "--pool", r.node)
}

func (r *rig) awaitNoRoom(pod string) {
	r.Helper()
	r.awaitEvent(pod, "NoRoom", "too little")
	r.equal("the node of "+pod, r.awaitPhase(pod, corev1.PodPending).Spec.NodeName, "")
}

func TestTheNodeFollowsTheRemotesQuotaAndCountsNothingTwice(t *testing.T) {
	parallel(t)
	const gpu, tpu = "nvidia.com/gpu", "example.com/tpu"
	r := playedRig(t, setup{config: "capacity: {example.com/tpu: 2}\n", before: inOwnPool})
	gpuSpec := func(count int) string {
		return fmt.Sprintf("{schedulerName: nobody, containers: [{name: main, image: none, resources: {limits: {%s: %d}}}]}", gpu, count)
	}
	const stranger = "{apiVersion: v1, kind: Pod, metadata: {name: stranger}, spec: %s}"
	r.awaitOffer("cpu=none nvidia.com/gpu=none")

	r.setRemoteQuota("requests.nvidia.com/gpu: 1")
	r.awaitOffer("nvidia.com/gpu=1/1")
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, fmt.Sprintf(stranger, gpuSpec(2)), "exceeded quota")
	r.create("first", "true", unschedulable, needingDevices(gpu, 1))
	r.awaitCopy("first")
	r.create("second", "true", unschedulable, needingDevices(gpu, 1))
	r.awaitEvent("second", "QuotaFull", "too little nvidia.com/gpu free")
	r.equal("with a full quota",
		r.awaitPod("second", func(p *corev1.Pod) bool { return p.Status.Reason == "QuotaFull" }).Status.Phase, corev1.PodPending)
	r.create("huge", "true", unschedulable, needingDevices(gpu, 8))
	r.awaitWaiting("huge", "QuotaFull", "it needs 8")

	r.setRemoteQuota("requests.nvidia.com/gpu: 4")
	r.awaitCopy("second")
	r.awaitOffer("nvidia.com/gpu=4/4")

	// The host counts a shadow as a pod, but none of its GPUs.
	r.playOperatorPod("worker", gpuSpec(1))
	r.remote.Apply(t, r.remoteNamespace, fmt.Sprintf(stranger, gpuSpec(1)))
	r.setRemoteQuota("requests.nvidia.com/gpu: 4, pods: 10, requests.example.com/tpu: 8")
	r.awaitOffer("nvidia.com/gpu=2/4 pods=9/10 example.com/tpu=2/2")
	r.create("pooled", "true", unschedulable, r.selectingPool, needingDevices(gpu, 1))
	r.awaitNoRoom("pooled")
	r.must(r.remote.Client.CoreV1().Pods(r.remoteNamespace).Delete(t.Context(), "stranger", metav1.DeleteOptions{}))
	r.awaitCopy("pooled")
	r.awaitOffer("nvidia.com/gpu=3/4 pods=10/10")

	// The config's amount holds even a pod that can go nowhere else.
	r.create("both", "true", unschedulable, needingDevices(tpu, 2))
	r.awaitCopy("both")
	r.create("third", "true", unschedulable, needingDevices(tpu, 1))
	r.awaitNoRoom("third")
	r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(t.Context(), "both", metav1.DeleteOptions{}))
	r.awaitCopy("third")

	r.farnode.Stop()
	r.setRemoteQuota("pods: 20")
	r.farnode.Restart()
	r.awaitOffer("nvidia.com/gpu=none pods=20/20")
}
