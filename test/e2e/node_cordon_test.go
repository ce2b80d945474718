package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestCordonAndDrainWorkOnTheNode(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{})
	r.create("resident", untilStopped)
	r.awaitPhase("resident", corev1.PodRunning)
	r.kubectl("drain", r.node, "--force", "--timeout=2m")
	awaitGone(r, r.remotePod, "resident")

	r.create("late", "true")
	r.awaitEvent("late", "NodeUnschedulable", "cordoned")
	r.kubectl("uncordon", r.node)
	r.awaitPhase("late", corev1.PodSucceeded)
}

func TestACordonHoldsEveryKindOfNewWorkAndOutlivesTheNode(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	jobs := routingKind{r, sandbox.TFJob}
	suspended := func() string {
		return r.remoteKubectl("get", "tfjob/resumed", "-o", "jsonpath={.spec.runPolicy.suspend}")
	}
	r.apply(upgradeJob("resumed", true, ""))
	jobs.awaitForwarded("resumed")
	r.create("taken", "true", usingSecret("late"))
	r.awaitEvent("taken", "MissingReference", "late")

	r.kubectl("cordon", r.node)
	r.kubectl("taint", "node", r.node, "example.com/maintenance=:NoSchedule")
	sandbox.Eventually(t, func() error {
		stored := r.host.Kubectl(t, "get", "lease", "farnode-"+r.node, "-n", "kube-system", "-o", "jsonpath={.metadata.annotations}")
		return wantThat(strings.Contains(stored, "maintenance"), "the lease has only %s", stored)
	})
	awaitNewNode := func(remove func()) {
		t.Helper()
		old, err := r.hostNode()
		r.must(err)
		remove()
		var node *corev1.Node
		sandbox.Eventually(t, func() error {
			node, err = r.hostNode()
			return wantThat(err == nil && node.UID != old.UID, "the deleted node has not come back")
		})
		r.equal("whether the new Node is cordoned", node.Spec.Unschedulable, true)
		r.equal("whether it is tainted", strings.Contains(node.Spec.String(), "example.com/maintenance"), true)
	}
	awaitNewNode(func() { r.kubectl("delete", "node", r.node, "--wait=false") })
	awaitNewNode(func() {
		r.farnode.Stop()
		r.kubectl("delete", "node", r.node, "--wait=false")
		r.farnode.Restart()
	})

	r.create("named", "true", r.namingNode)
	r.createJob("new")
	r.kubectl("patch", "tfjob/resumed", "--type=merge", "-p", `{"spec":{"runPolicy":{"suspend":false}}}`)
	r.awaitEvent("named", "NodeUnschedulable", "cordoned")
	r.awaitJob("new", "Created/NodeUnschedulable")
	r.awaitEvent("resumed", "NodeUnschedulable", "stays suspended")
	r.equal("whether the copy is suspended", suspended(), true)
	r.apply(upgradeSecret("late", "here"))
	r.awaitCopy("taken")
	r.equal("copies of the pod that names the node", r.creations("named"), 0)

	r.kubectl("uncordon", r.node)
	r.kubectl("taint", "node", r.node, "example.com/maintenance-")
	r.awaitCopy("named")
	jobs.awaitForwarded("new")
	sandbox.Eventually(t, func() error { return wantThat(suspended() == "false", "the copy is still suspended") })
}

func TestADrainNamesTheJobThatHoldsItAndEndsWithThatJob(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.applyShippedPolicy("drain")
	shadow := r.playOperatorPod("training", "{schedulerName: nobody, containers: [{name: main, image: none}]}")
	r.create("plain", untilStopped)
	r.awaitCopy("plain")
	sandbox.Eventually(t, func() error {
		err := r.host.Client.CoreV1().Pods(r.namespace).EvictV1(t.Context(), &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Name: shadow.Name}, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
		})
		return wantThat(err != nil, "the policy is not in force")
	})

	drain := []string{"drain", r.node, "--force", "--timeout=" + sandbox.Timeout.String()}
	held := r.host.TryKubectl(t, "", drain...)
	if want := "TFJob " + r.namespace + "/training still runs on the remote " + r.node; held.ExitCode == 0 || !strings.Contains(held.Stderr, want) {
		t.Errorf("the drain exits %d, and says %q, not %q", held.ExitCode, held.Stderr, want)
	}
	awaitGone(r, r.hostPod, "plain")
	r.equal("the shadow", r.awaitPod(shadow.Name, func(*corev1.Pod) bool { return true }).UID, shadow.UID)

	r.playPodEnd(shadow.Name, corev1.PodSucceeded)
	r.playJob("training", "Succeeded")
	r.awaitJob("training", "Succeeded")
	sandbox.Eventually(t, func() error {
		ended := r.host.TryKubectl(t, "", drain...)
		return wantThat(ended.ExitCode == 0, "the drain says %s", ended.Stderr)
	})
	sandbox.Consistently(t, 2*time.Second, func() error {
		_, err := r.hostPod(shadow.Name)
		return wantThat(err != nil, "the shadow is back on the drained node")
	})
	r.kubectl("uncordon", r.node)
	r.awaitPhase(shadow.Name, corev1.PodSucceeded)
}
