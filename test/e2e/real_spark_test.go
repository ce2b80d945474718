//go:build kinds

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// Real Spark starts three JVMs, so this test has the machine to itself.
func TestWithTheRealSparkOperatorAScheduledApplicationRunsToItsEnd(t *testing.T) {
	box.NeedNodes(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	for _, c := range []*sandbox.Cluster{host, west} {
		c.InstallCRDs(t, sandbox.SparkApplication, sandbox.ScheduledSparkApplication)
	}
	r := newKindsRig(t, host, west, "spark,scheduledspark", "mappings: {serviceAccounts: [{name: spark}]}")
	r.showRemoteWorkOnFailure("scheduledsparkapplications,sparkapplications")
	west.ServiceAccount(t, r.remoteNamespace, "spark", sandbox.Rule("", "pods services configmaps persistentvolumeclaims", "*"))
	west.StartSparkOperator(t, r.remoteNamespace)

	fitted := strings.NewReplacer("apache/spark:4.1.2", sandbox.SparkImage, "0 3 * * *", "@every 5s", "250m", "1m")
	schedule := r.submit(sandbox.ScheduledSparkApplication.Resource, fitted.Replace(exampleManifest(t, "scheduledsparkapplication.yaml", r.node)))
	r.awaitStatus(schedule, "{.scheduleState} {.lastRunName}", `Scheduled cubes-\d+`)
	// The run that has begun goes on, and its concurrencyPolicy has let no other begin.
	routingKind{r.rig, sandbox.ScheduledSparkApplication}.change("cubes", "/spec/suspend", "true")

	const pods = "sparkoperator.k8s.io/scheduled-app-name=cubes"
	r.awaitHostValue("pods", `{.items[?(@.metadata.labels.spark-role=="executor")].metadata.ownerReferences[0].name}`, "cubes")
	r.awaitSlowly("the runs", "COMPLETED", func() (string, error) {
		return r.remoteKubectl("get", "sparkapplications", "--output=jsonpath={.items[*].status.applicationState.state}"), nil
	})
	driver := r.awaitShadows(schedule, pods+",spark-role=driver", 1, corev1.PodSucceeded)[0]
	r.stream("logs", driver)("sum of cubes: 24502500")
	r.deleteAndAwaitCascade(schedule, pods)
	r.checkOnlyCopiesWereWritten("scheduledsparkapplications/cubes", "sparkapplications/")
}
