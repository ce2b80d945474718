//go:build kinds

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// The host runs the controller and its webhooks too, so that they meet the set and its shadows.
func TestWithTheRealLeaderWorkerSet(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host, east := box.ControlPlane(t, "host"), box.Cluster(t, "east")
	host.InstallCRDs(t, sandbox.LeaderWorkerSet, sandbox.RayJob, sandbox.RayCluster)
	east.InstallCRDs(t, sandbox.LeaderWorkerSet)
	r := newKindsRig(t, host, east, "leaderworkerset,ray,raycluster", "")
	host.NeedLeaderWorkerSet(t, r.namespace)
	east.NeedLeaderWorkerSet(t, r.remoteNamespace)

	const pods, set = "leaderworkerset.sigs.k8s.io/name=greet", "leaderworkerset/greet"
	manifest := strings.ReplaceAll(exampleManifest(t, "leaderworkerset.yaml", r.node), "busybox:1.37", sandbox.BusyboxImage)
	job := r.submit(sandbox.LeaderWorkerSet.Resource, manifest)
	awaitAvailable := func(groups int) {
		r.Helper()
		r.kubectl("wait", set, "--for=condition=Available", "--timeout="+sandbox.Timeout.String())
		r.awaitShadows(job, pods, 2*groups, corev1.PodRunning)
	}
	awaitAnswer := func(worker, want string) {
		r.Helper()
		parityAwait(r.rig, "the log of "+worker, ".*"+want+".*", func() (any, error) { return parityLog(r.rig, worker, "main") })
	}
	awaitAvailable(1)
	awaitAnswer("greet-0-1", "hello from greet-0")

	// The copy's generation now runs ahead, so a condition from before an edit would pass for current if it were not translated.
	for _, surge := range []int{1, 0} {
		r.remoteKubectl("patch", set, "--type=merge", "--patch",
			fmt.Sprintf(`{"spec": {"rolloutStrategy": {"rollingUpdateConfiguration": {"maxSurge": %d}}}}`, surge))
	}
	r.kubectl("scale", set, "--replicas=2")
	awaitAvailable(2)
	r.awaitStatus(job, "{.observedGeneration} {.conditions[*].observedGeneration} {.readyReplicas}", "(2 )+2")
	selector := r.kubectl("get", set, "--subresource=scale", "--output=jsonpath={.status.selector}")
	r.equal("the pods that an autoscaler on the host would read", r.awaitShadows(job, selector, 2, corev1.PodRunning), "[greet-0 greet-1]")
	r.equal("the claim's field manager outlives a scaling",
		strings.Contains(r.kubectl("get", set, "--show-managed-fields", "--output=yaml"), "farnode-claim/"), true)

	routingKind{r.rig, sandbox.LeaderWorkerSet}.change("greet", "/spec/leaderWorkerTemplate/leaderTemplate/spec/containers/0/env/0/value", `"hi"`)
	awaitAnswer("greet-1-1", "hi from greet-1")
	awaitAnswer("greet-0-1", "hi from greet-0")
	awaitAvailable(2)

	r.kubectl("scale", set, "--replicas=0")
	r.awaitShadows(job, pods, 0, "")
	r.kubectl("scale", set, "--replicas=1")
	awaitAvailable(1)

	made, err := host.Client.AppsV1().StatefulSets(r.namespace).List(t.Context(), metav1.ListOptions{})
	r.must(err)
	r.equal("StatefulSets on the host", len(made.Items), 0)
	r.awaitEvent("greet", "FailedCreate", "runs on remote")
	r.deleteAndAwaitCascade(job, pods)
	checkPoliciesSpareSplitChild(r.rig)
}

// The child of a job whose parts select different clusters must stay with the host's operator, as that job does.
func checkPoliciesSpareSplitChild(r *rig) {
	parent := r.host.Apply(r, r.namespace, routingRayJob("split", "", "", ""))[0]
	write := func(name string) sandbox.Result {
		return r.host.TryKubectl(r, "", "patch", "raycluster/"+name, "--namespace", r.namespace,
			"--subresource=status", "--type=merge", "--patch", `{"status": {"state": "ready"}}`)
	}
	r.apply(gpuCluster("split", "labels: {farnode.dev/cluster: elsewhere}, "+ownedBy(parent), "", 0))
	r.apply(gpuCluster("whole", ownedBy(parent), "", 0))
	r.equal("the refusal for the split child", write("split").Stderr, "")
	r.equal("whether the other is kept from the operator", strings.Contains(write("whole").Stderr, "runs on remote"), true)
}
