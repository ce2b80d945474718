package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// A twoOperatorRig has the real KubeRay on the remote, and a host of its own where a test starts another.
type twoOperatorRig struct{ routingKind }

func newTwoOperatorRig(t *testing.T, host *sandbox.Cluster, before func(*rig, *sandbox.FarnodeOptions)) twoOperatorRig {
	t.Helper()
	return twoOperatorRig{routingKind{newRig(t, setup{host: host, plugins: "ray", before: before}), sandbox.RayJob}}
}

func checkUserIsToldOfHostOperator(t *testing.T, host *sandbox.Cluster) {
	r := newTwoOperatorRig(t, host, func(r *rig, options *sandbox.FarnodeOptions) {
		withoutPolicies(r, options)
		options.Config += "mappings: {priorityClasses: [{name: '*', remote: missing}]}"
	})
	const remedy = "farnode doctor says whether they are in place"
	withHead := func(name, field string) string {
		return strings.Replace(routingRayJob(name, "", routingSelected, routingSelected), "nodeSelector:", field+", nodeSelector:", 1)
	}
	// The host's operator takes a shadow for its own head. It makes one itself if the remote can make none.
	r.apply(withHead("shadowed", "schedulerName: nobody"))
	r.apply(withHead("headless", "priorityClassName: system-cluster-critical"))
	shadow := r.awaitHead("shadowed", "farnode.dev/shadow")
	r.awaitStatus("headless", `"jobDeploymentStatus":"Initializing"`)
	host.StartKubeRay(t, r.namespace)

	second := r.awaitHead("headless", "!farnode.dev/shadow")
	r.awaitEvent(second.Name, "HostOperator", "would run the job twice")
	r.awaitEvent("headless", "HostOperator", remedy)
	r.equal("pods that farnode made", routingWrites(r.rig, r.remote, r.remoteUser.Name, r.remoteNamespace, "pods", ""), "[]")

	sandbox.Eventually(t, func() error {
		return wantThat(r.rayClustersMade(host, r.namespace, "shadowed") == 1, "the host's operator has made no RayCluster")
	})
	r.remote.Kubectl(t, "patch", "pod", shadow.Name, "--namespace", r.remoteNamespace,
		"--subresource=status", "--patch", `{"status": {"phase": "Running"}}`)
	r.awaitEvent("shadowed", "HostOperator", remedy)

	r.farnode.Stop()
	r.apply(withHead("theirs", "schedulerName: nobody"))
	r.awaitStatus("theirs", `"jobDeploymentStatus":"Initializing"`)
	r.farnode.Restart()
	r.awaitEvent("theirs", "HostOperator", remedy)
	r.checkUntouched("theirs")
}

func (r twoOperatorRig) checkRanOnce(job string) {
	r.Helper()
	r.equal("RayClusters made on the remote", r.rayClustersMade(r.remote, r.remoteNamespace, job), 1)
	r.equal("RayClusters made on the host", r.rayClustersMade(r.host, r.namespace, job), 0)
	r.equal("writes by the host's operator", routingWrites(r.rig, r.host, "kuberay", r.namespace, "rayjobs", job), "[]")
}

func (r twoOperatorRig) checkLocalJobIsLeftAlone() {
	r.Helper()
	r.apply(routingRayJob("local", "", "", ""))
	r.equal("the node of the local job's head", r.awaitHead("local", "!farnode.dev/shadow").Spec.NodeName, "")
	r.await(r.source, "local", "spec.managedBy", "^null$")
	r.checkUntouched("local")
}

func (r twoOperatorRig) rayClustersMade(c *sandbox.Cluster, namespace, job string) int {
	r.Helper()
	return len(c.Audit(r, func(e sandbox.AuditEvent) bool {
		madeCluster := e.Verb == "create" && e.Code < 300 && e.Object.Resource == "rayclusters"
		ofTheJob := e.Object.Namespace == namespace && strings.HasPrefix(e.Object.Name, job+"-")
		return madeCluster && ofTheJob
	}))
}

// awaitHead waits for a job's head pod on the host that also matches a label selector.
func (r twoOperatorRig) awaitHead(job, selector string) (head corev1.Pod) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		pods, err := r.host.Client.CoreV1().Pods(r.namespace).List(r.Context(),
			metav1.ListOptions{LabelSelector: "ray.io/node-type=head," + selector})
		if err != nil {
			return err
		}
		at := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, job+"-") })
		if at >= 0 {
			head = pods.Items[at]
		}
		return wantThat(at >= 0, "%s has no head on the host that matches %s", job, selector)
	})
	return head
}
