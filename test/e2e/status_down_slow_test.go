//go:build slow

package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func (r *rig) bindToMachine(c *sandbox.Cluster, pod *corev1.Pod, machine string) {
	r.Helper()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: machine}}
	r.must(c.Client.CoreV1().Pods(pod.Namespace).Bind(r.Context(), binding, metav1.CreateOptions{}))
}

// The host has no machine, so the test plays the kubelet of farnode's pod.
func TestStatusNamesWhyAnInstalledFarnodeHasNoNode(t *testing.T) {
	parallel(t)
	r := &rig{T: t, host: box.ControlPlane(t, "host"), remote: box.Cluster(t, "east"), node: sandbox.UniqueName(t), namespace: "elsewhere"}
	r.shell().do("join", r.node, "--timeout=0", "--namespace", r.namespace, "--replicas=1", "--pool=gpus", "--enabled-plugins=",
		"--remote-context", "east", "--remote-namespace", sandbox.UniqueName(t), "--remote-server", "https://east.example.com")
	awaitProblem := func(r *rig, pattern string) {
		r.Helper()
		for _, args := range [][]string{nil, {r.node}, {"gpus"}} {
			r.awaitRows(args, r.node+` +False +Unknown .*it is installed, but has no Node; .*`+pattern)
		}
	}
	play := func(r *rig, container string) {
		r.Helper()
		var pod string
		sandbox.Eventually(r, func() error {
			pod = strings.TrimPrefix(strings.TrimSpace(r.kubectl("get", "pods", "-o", "name")), "pod/")
			return wantThat(pod != "", "farnode has no pod")
		})
		if bound, _ := r.hostPod(pod); bound.Spec.NodeName == "" {
			r.bindToMachine(r.host, bound, "machine")
		}
		parityPatchIn(r, r.host, r.namespace, pod,
			`status: {containerStatuses: [{name: farnode, ready: false, image: a, imageID: a, restartCount: 0, `+container+`}]}`, "status")
	}
	r.host.Apply(r, "", `{apiVersion: v1, kind: Node, metadata: {name: machine}, spec: {unschedulable: true}}`)

	r.runNow("its pod cannot be scheduled", func(r *rig) { awaitProblem(r, "cannot be scheduled") })
	r.runNow("its container cannot be made", func(r *rig) {
		play(r, `state: {waiting: {reason: CreateContainerConfigError, message: image will run as root}}`)
		awaitProblem(r, "image will run as root")
	})
	r.runNow("it crashes", func(r *rig) {
		play(r, `state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, message: the token has expired}}`)
		awaitProblem(r, "the token has expired")
	})
	r.runNow("its pod is refused", func(r *rig) {
		r.kubectl("create", "quota", "none", "--hard=pods=0")
		r.kubectl("delete", "pods", "--all", "--force")
		awaitProblem(r, "refuses farnode's pods: .*quota")
	})
}

// Each cluster's real node controller takes most of a minute to give a node up.
func TestStatusTellsADeadMachineFromADeadFarnode(t *testing.T) {
	parallel(t)
	const readyPod = `status: {conditions: [{type: Ready, status: "True"}], ` + playedRunning + `}`
	start := func(t *testing.T, s setup, machine string) *rig {
		r := newRig(t, s)
		r.create("job", "true", unschedulable)
		copied := r.awaitCopy("job")
		if machine != "" {
			r.remote.Apply(r, "", `{apiVersion: v1, kind: Node, metadata: {name: `+machine+`}}`)
			r.remote.Kubectl(r, "patch", "node", machine, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
			r.bindToMachine(r.remote, copied, machine)
		}
		parityPatchCopy(r, "job", readyPod, "status")
		r.awaitPod("job", isPodReady)
		return r
	}
	awaitUnready := func(r *rig) {
		sandbox.Within(r, 3*time.Minute, func() error {
			pod, err := r.hostPod("job")
			return wantThat(err == nil && !isPodReady(pod), "the pod is still ready: %v", err)
		})
	}

	t.Run("the machine", func(t *testing.T) {
		defer parallelPart(t)()
		r := start(t, setup{remote: box.ControlPlane(t, "east")}, "gpu-7")
		awaitUnready(r)
		r.awaitOwnRows(`Pod +job +running .* gpu-7 +NodeNotReady: the remote's node gpu-7 `)
	})
	t.Run("farnode", func(t *testing.T) {
		defer parallelPart(t)()
		r := start(t, setup{}, "")
		team := r.asTeam("admin")
		r.farnode.Kill()
		awaitUnready(r)
		r.awaitOwnRows(`Pod +job +running\? .*Stale: no farnode serves`)
		r.awaitRows([]string{team}, `Pod +job +running\? .*Stale: .*is down`)
	})
}
