package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/test/sandbox"
	"github.com/farnode/farnode/test/standin"
)

// exampleManifest returns a file of manifests/examples that selects this node.
func exampleManifest(t *testing.T, file, node string) string {
	t.Helper()
	const selector = "farnode.dev/cluster: "
	data, err := os.ReadFile(filepath.Join("../../manifests/examples", file))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), selector+"east", selector+node)
}

// The remote has no node and no operator, since the examples' images come from a registry.
func TestTheExamplesPassTheRealCRDsAndAreForwarded(t *testing.T) {
	parallel(t)
	host, remote := box.Cluster(t, "host"), box.ControlPlane(t, "remote")
	installEveryKind(t, host, remote)
	r := newSoleTenantRig(t, host, remote, "ray,spark,dask,pytorch,tensorflow,mpi", "mappings: {serviceAccounts: [{name: spark}]}")
	for file, resource := range map[string]schema.GroupVersionResource{
		"pod.yaml":              corev1.SchemeGroupVersion.WithResource("pods"),
		"rayjob.yaml":           sandbox.RayJob.Resource,
		"sparkapplication.yaml": sandbox.SparkApplication.Resource,
		"daskjob.yaml":          standin.DaskJobs,
		"pytorchjob.yaml":       sandbox.PyTorchJob.Resource,
		"tfjob.yaml":            sandbox.TFJob.Resource,
		"mpijob.yaml":           sandbox.MPIJob.Resource,
	} {
		r.run(file, func(r kindsRig) { r.awaitJobCopy(r.submit(resource, exampleManifest(r.T, file, r.node))) })
	}
}
