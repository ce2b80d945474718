package e2e

import (
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTheWebhookSetsManagedByInEachKindsOwnPlace(t *testing.T) {
	parallel(t)
	host, east, _ := rayAndSparkClusters(t)
	host.InstallCRDs(t, sandbox.TFJob)
	east.InstallCRDs(t, sandbox.TFJob)
	r := newRig(t, setup{plugins: "spark,tensorflow", before: routingWithWebhook})
	spark, tensorflow := routingKind{r, sandbox.SparkApplication}, routingKind{r, sandbox.TFJob}
	for _, c := range []struct {
		jobs           routingKind
		manifest, path string
	}{
		{spark, routingSparkJob("job", routingSelected, ""), "spec.managedBy"},
		{tensorflow, tensorflow.trainingJob("job", ""), "spec.runPolicy.managedBy"},
	} {
		routingAwaitAdmission(r, host, r.namespace, c.jobs.kind.Resource, c.manifest, "multikueue")
		r.apply(c.manifest)
		c.jobs.await(c.jobs.source, "job", c.path, "kueue.x-k8s.io/multikueue")
		r.equal(c.path+" of the copy", c.jobs.field(c.jobs.awaitForwarded("job"), c.path), "null")
	}
}
