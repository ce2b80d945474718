package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

func TestDeletingOnTheHostDeletesTheCopy(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{})

	r.run("with the same grace period, and the host pod goes as soon as the copy has", func(r *rig) {
		r.create("slow", "trap 'until [ -e /tmp/go ]; do sleep 0.2; done; exit 0' TERM; sleep 86400 & wait")
		r.awaitPhase("slow", corev1.PodRunning)
		r.kubectl("delete", "pod", "slow", "--grace-period=3000", "--wait=false")
		sandbox.Eventually(r, func() error {
			grace := r.awaitCopy("slow").DeletionGracePeriodSeconds
			return wantThat(grace != nil && *grace == 3000, "the copy is not being deleted with the host's grace period")
		})
		r.awaitPhase("slow", corev1.PodRunning)
		r.remote.TryKubectl(r, "", "exec", "-n", r.remoteNamespace, "slow", "--", "touch", "/tmp/go")
		awaitGone(r, r.hostPod, "slow")
		if _, err := r.remotePod("slow"); err == nil {
			r.Error("the host pod went before its copy")
		}
	})
	r.run("by force", func(r *rig) {
		r.create("forced", untilStopped)
		r.awaitPhase("forced", corev1.PodRunning)
		r.kubectl("delete", "pod", "forced", "--force")
		awaitGone(r, r.remotePod, "forced")
	})
	r.run("a pod that the remote cannot schedule", func(r *rig) {
		r.create("stuck", "true", func(p *corev1.Pod) { p.Spec.NodeSelector["example.com/gpu"] = "none" })
		r.awaitPod("stuck", func(p *corev1.Pod) bool {
			return p.Spec.NodeName != "" && strings.Contains(podCondition(p, corev1.PodScheduled).Message, "0/1 nodes")
		})
		r.kubectl("delete", "pod", "stuck", "--grace-period=3000", "--timeout=2m")
		awaitGone(r, r.remotePod, "stuck")
	})
	r.run("a pod that waits for a missing ConfigMap", func(r *rig) {
		r.create("needy", "true", func(p *corev1.Pod) {
			p.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
				{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "missing"}}},
			}
		})
		r.awaitPod("needy", func(p *corev1.Pod) bool { return p.Status.Reason == "MissingReference" })
		r.kubectl("delete", "pod", "needy", "--grace-period=3000", "--timeout=2m")
	})
	r.run("a pod that is made again under its name gets a new copy of that name", func(r *rig) {
		r.create("twin", untilStopped)
		r.awaitPhase("twin", corev1.PodRunning)
		r.kubectl("delete", "pod", "twin", "--force")
		second := r.create("twin", "echo second")
		r.awaitPhase("twin", corev1.PodSucceeded)
		r.equal("the copy's source", r.awaitCopy("twin").Annotations["farnode.dev/host-uid"], second.UID)
	})
}

func TestACopyThatSomebodyElseRemovesIsLost(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{})
	for name, remove := range map[string]func(r *rig, name string){
		"deleted": func(r *rig, name string) {
			r.remote.Kubectl(r, "delete", "pod", "-n", r.remoteNamespace, name, "--wait=false")
		},
		"forced": func(r *rig, name string) {
			r.remote.Kubectl(r, "delete", "pod", "-n", r.remoteNamespace, name, "--wait=false", "--force")
		},
		"evicted": func(r *rig, name string) {
			r.must(r.remote.Client.CoreV1().Pods(r.remoteNamespace).
				EvictV1(r.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		},
	} {
		r.run(name+", though it exits 0 on SIGTERM", func(r *rig) {
			r.create(name, untilStopped)
			r.awaitPhase(name, corev1.PodRunning)
			remove(r, name)
			r.awaitLost(name)
			awaitGone(r, r.remotePod, name)
			r.awaitLost(name)
			r.equal("copies made", r.creations(name), 1)
		})
	}
	r.run("and a Job tries again", func(r *rig) {
		r.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: retry}, spec: {backoffLimit: 0,
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, template: {spec: {
  nodeSelector: {farnode.dev/cluster: $NODE}, restartPolicy: Never,
    containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, "` + untilStopped + `"]}]}}}}`)
		first := r.awaitCopies("job-name=retry", 1)[0].Name
		r.awaitPhase(first, corev1.PodRunning)
		r.remote.Kubectl(r, "delete", "pod", "-n", r.remoteNamespace, first, "--timeout=2m")
		r.awaitLost(first)
		r.awaitPhase(r.awaitCopies("job-name=retry", 1)[0].Name, corev1.PodRunning)
	})
}

func TestAPreemptedCopyIsLost(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{config: "allow: {hostPorts: true}\n"})
	// A port of the node is the one thing that two pods can compete for without disturbing other tests.
	port := []corev1.ContainerPort{{ContainerPort: 80, HostPort: int32(sandbox.FreePort())}}
	r.create("low", untilStopped, func(p *corev1.Pod) { p.Spec.Containers[0].Ports = port })
	r.awaitPhase("low", corev1.PodRunning)
	_, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).Create(t.Context(),
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Spec: corev1.PodSpec{
			PriorityClassName: "system-cluster-critical", RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{Name: "main", Image: sandbox.BusyboxImage, Command: []string{"true"}, Ports: port}},
		}}, metav1.CreateOptions{})
	r.must(err)
	r.awaitLost("low")
}

func TestCopiesInADeletedNamespaceAreLost(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	// A Role would go with the namespace, and farnode could then not learn what became of its copies.
	r := newRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		options.RemoteKubeconfig = r.remote.Admin(r).Kubeconfig
	}})
	r.create("doomed", untilStopped)
	r.awaitPhase("doomed", corev1.PodRunning)
	r.remote.Kubectl(t, "delete", "namespace", r.remoteNamespace, "--timeout=2m")
	r.awaitLost("doomed")
}

func TestACopyThatTheRemotesKubeletEvictsFailsAsItDid(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.create("greedy", "true", unschedulable)
	r.awaitCopy("greedy")
	// The sandbox's kubelet shares the machine's memory, so the test writes what it would.
	_, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).
		Patch(t.Context(), "greedy", types.MergePatchType, []byte(`{"status": {"phase": "Failed",
  "reason": "Evicted", "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}]}}`),
			metav1.PatchOptions{}, "status")
	r.must(err)
	pod := r.awaitPhase("greedy", corev1.PodFailed)
	r.equal("the end", []any{pod.Status.Reason, podCondition(pod, corev1.DisruptionTarget).Status}, "[Evicted True]")
	sandbox.Eventually(t, func() error { return wantThat(len(r.awaitCopy("greedy").Finalizers) == 0, "the copy is still held") })
	r.equal("copies made", r.creations("greedy"), 1)
}
