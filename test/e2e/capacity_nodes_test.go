package e2e

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTheNodeFollowsTheRemotesNodesAndTakesWorkWhenThereAreNone(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{remote: box.ControlPlane(t, "scaling"), otherRights: true, before: func(r *rig, options *sandbox.FarnodeOptions) {
		r.remote.GrantClusterWide(t, r.remoteUser, sandbox.Rule("", "nodes", "list watch"))
		inOwnPool(r, options)
	}})
	const gpu, guess = "nvidia.com/gpu", "cpu=none nvidia.com/gpu=none"
	// The remote's autoscaler needs to see a pod that its scheduler cannot place.
	awaitUnschedulable := func(pod string) {
		t.Helper()
		r.awaitCopy(pod)
		r.awaitEvent(pod, "FailedScheduling", "no nodes available")
	}
	r.awaitOffer(guess)
	r.create("named", "true", needingDevices(gpu, 1))
	r.create("pooled", "true", needingDevices(gpu, 1), r.selectingPool)
	r.create("tolerant", "true", needingDevices(gpu, 1), toleratingNode)
	for _, pod := range []string{"named", "pooled", "tolerant"} {
		awaitUnschedulable(pod)
	}

	nodes := r.remote.Client.CoreV1().Nodes()
	machines := map[string]string{"small": `"cpu": "4"`, "big": `"cpu": "16", "nvidia.com/gpu": "8"`, "master": `"cpu": "2"`}
	// Each look also stands in for the kubelets' heartbeats.
	awaitOffer := func(want string) {
		t.Helper()
		sandbox.Eventually(t, func() error {
			for name, allocatable := range machines {
				_, err := nodes.Patch(t.Context(), name, types.MergePatchType, fmt.Appendf(nil,
					`{"status": {"allocatable": {%s}, "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`,
					allocatable, time.Now().Format(time.RFC3339)), metav1.PatchOptions{}, "status")
				r.must(err)
			}
			return r.checkOffer(want)
		})
	}
	r.remote.Apply(t, "", `{apiVersion: v1, kind: Node, metadata: {name: small}}
---
{apiVersion: v1, kind: Node, metadata: {name: big}}
---
{apiVersion: v1, kind: Node, metadata: {name: master}, spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}}`)
	awaitOffer("cpu=20/20 nvidia.com/gpu=8/8")

	r.setRemoteQuota("requests.nvidia.com/gpu: 16")
	awaitOffer("cpu=20/20 nvidia.com/gpu=16/16")
	r.must(r.remote.Client.CoreV1().ResourceQuotas(r.remoteNamespace).Delete(t.Context(), "share", metav1.DeleteOptions{}))
	r.remote.Kubectl(t, "cordon", "big")
	awaitOffer("cpu=4/4 nvidia.com/gpu=none")

	// With the GPU nodes scaled to zero, only a pod that has another place to go is held back.
	r.create("elsewhere", "true", needingDevices(gpu, 1), r.selectingPool)
	r.create("nowhere-else", "true", needingDevices(gpu, 1))
	r.awaitCopy("nowhere-else")
	r.equal("its node", r.awaitWaiting("elsewhere", "NoMember", "too little nvidia.com/gpu").Spec.NodeName, "")

	r.must(nodes.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	r.awaitOffer(guess)
	awaitUnschedulable("elsewhere")
}
