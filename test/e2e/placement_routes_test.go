package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

// rayAndSparkClusters have the CRDs of Ray and Spark. Only east may run KubeRay.
func rayAndSparkClusters(t *testing.T) (host, east, west *sandbox.Cluster) {
	t.Helper()
	host, east, west = box.Cluster(t, "host"), box.Cluster(t, "east"), box.Cluster(t, "west")
	for _, c := range []*sandbox.Cluster{host, east, west} {
		c.InstallCRDs(t, sandbox.RayJob, sandbox.SparkApplication)
	}
	return host, east, west
}

func TestTwoDefaultsOfOnePoolNeverBothTakeAnObject(t *testing.T) {
	parallel(t)
	host, east, west := rayAndSparkClusters(t)
	namespace := sandbox.Namespace(t, host)
	member := func(remote *sandbox.Cluster) *rig {
		return newRig(t, setup{
			remote: remote, namespace: namespace, plugins: "ray,spark",
			config: "host: {namespaces: [" + namespace + "]}", flags: []string{"--default-for", "spark", "--pool", namespace},
		})
	}
	a, b := member(east), member(west)
	onA, onB := routingKind{a, sandbox.SparkApplication}, routingKind{b, sandbox.SparkApplication}

	a.apply(routingRayJob("no-default", "", "", ""))
	a.apply(routingSparkJob("elsewhere", "farnode.dev/cluster: third", ""))
	a.apply(routingSparkJob("local", "", `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: farnode.dev/cluster, operator: DoesNotExist}]}]}}}`))
	a.apply(routingRayJob("split", "", routingSelected, "farnode.dev/cluster: "+b.node))
	b.apply(routingSparkJob("named", "", "nodeSelector: {"+routingSelected+"}"))
	const contested = 20
	for i := range contested {
		a.apply(routingSparkJob(fmt.Sprint("job-", i), "", []string{"", "nodeSelector: {farnode.dev/pool: " + namespace + "}"}[i%2]))
	}

	for i := range contested {
		name, winner, loser := fmt.Sprint("job-", i), onA, onB
		onA.await(onA.source, name, "metadata.annotations", "farnode.dev/record")
		source, err := onA.source(name)
		a.must(err)
		if strings.Contains(source.GetAnnotations()["farnode.dev/record"], b.node) {
			winner, loser = onB, onA
		}
		winner.awaitForwarded(name)
		loser.checkUnsent(name)
	}
	onB.awaitForwarded("named")
	creates := func(r *rig) int {
		return len(routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "sparkapplications", ""))
	}
	t.Logf("the nodes took %d and %d jobs", creates(a), creates(b))
	a.equal("writes on both remotes", creates(a)+creates(b), contested+1)

	for _, r := range []*rig{a, b} {
		ray, spark := routingKind{r, sandbox.RayJob}, routingKind{r, sandbox.SparkApplication}
		ray.awaitStatus("split", `"jobDeploymentStatus":"Failed".*select different clusters`)
		ray.checkUnsent("split")
		ray.checkUntouched("no-default")
		spark.checkUntouched("elsewhere")
		spark.checkUntouched("local")
	}
}

func TestRoutesSplitKindsAndPodsAmongRemotesByConfigAlone(t *testing.T) {
	parallel(t)
	host, east, west := rayAndSparkClusters(t)
	project, other := sandbox.Namespace(t, host), sandbox.Namespace(t, host)
	host.Kubectl(t, "label", "namespace", project, "project="+project)
	gpu := "gpu-of: " + project
	toWest := newRig(t, setup{remote: west, namespace: project, plugins: "ray,spark",
		config: fmt.Sprintf("routes: [{plugins: [ray], namespaces: ['%s*']}]", project[:len(project)-1])})
	toEast := newRig(t, setup{remote: east, namespace: project, plugins: "ray,spark",
		config: fmt.Sprintf("routes: [{plugins: [spark], namespaceSelector: {matchLabels: {project: %s}}, "+
			"selector: {matchLabels: {size: large}}}]", project)})
	partner := newRig(t, setup{remote: west, namespace: project, before: routingWithWebhook,
		config: fmt.Sprintf("routes: [{plugins: [pod], namespaces: ['%s*'], selector: {matchLabels: {%s}}}]",
			project[:len(project)-1], gpu)})
	outside := routingIn(partner, other)
	routingAwaitAdmission(partner, host, project, routingPods, routingPod("probe", gpu), "farnode.dev/cluster:"+partner.node)

	staysOnHost := func(r *rig, name, labels string) {
		t.Helper()
		r.apply(routingPod(name, labels))
		pod, err := r.hostPod(name)
		r.must(err)
		r.equal("the selector of "+name, pod.Spec.NodeSelector, "map[]")
	}
	staysOnHost(partner, "no-gpu", "")
	staysOnHost(outside, "other-project", gpu)
	outside.apply(routingRayJob("stays", "", "", ""))
	outside.apply(routingSparkJob("stays", "size: large", ""))
	partner.apply(routingSparkJob("small", "", ""))
	partner.apply(routingRayJob("routed", "", "", ""))
	partner.apply(routingSparkJob("routed", "size: large", ""))
	// A webhook that stalls gets the pod refused.
	sandbox.Eventually(t, func() error {
		_, err := host.TryApply(t.Context(), project, routingPod("routed", gpu))
		return err
	})
	toEast.apply(routingSparkJob("named", routingSelected, ""))

	routingKind{toWest, sandbox.RayJob}.awaitForwarded("routed")
	routingKind{toEast, sandbox.SparkApplication}.awaitForwarded("routed")
	routingKind{toEast, sandbox.SparkApplication}.awaitForwarded("named")
	partner.equal("the selector of the pod's copy", partner.awaitCopy("routed").Spec.NodeSelector, "map[]")
	routingKind{toEast, sandbox.RayJob}.checkUntouched("routed")
	routingKind{toWest, sandbox.SparkApplication}.checkUntouched("routed")
	routingKind{toEast, sandbox.SparkApplication}.checkUntouched("small")
	routingKind{routingIn(toWest, other), sandbox.RayJob}.checkUntouched("stays")
	routingKind{routingIn(toEast, other), sandbox.SparkApplication}.checkUntouched("stays")

	partner.farnode.Kill()
	routingAwaitAdmission(partner, host, project, routingPods, routingPod("probe", gpu), refusedWhileDown)
	staysOnHost(partner, "never-asked", "")
	staysOnHost(outside, "never-asked", gpu)
}
