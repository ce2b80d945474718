package standin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/test/sandbox"
)

// RealCRDVariable names a file with the real DaskJob CRD, to use in place of the small one here.
const RealCRDVariable = "FARNODE_DASKJOB_CRD"

var dask = schema.GroupVersion{Group: "kubernetes.dask.org", Version: "v1"}

// DaskJobs is the resource of a DaskJob.
var DaskJobs = dask.WithResource("daskjobs")

const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.kubernetes.dask.org}
spec:
  group: kubernetes.dask.org
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, %[3]s}
`

const jobStatus = `required: [jobStatus], properties: {jobStatus: {type: string}, clusterName: {type: string},
            jobRunnerPodName: {type: string}, startTime: {type: string, format: date-time}, endTime: {type: string, format: date-time}}`

// InstallDaskCRDs installs DaskJob, DaskCluster and DaskWorkerGroup, and returns once they are served.
func InstallDaskCRDs(t sandbox.T, c *sandbox.Cluster) {
	t.Helper()
	for kind, status := range map[string]string{"DaskJob": jobStatus, "DaskCluster": "", "DaskWorkerGroup": ""} {
		plural := strings.ToLower(kind) + "s"
		manifest := fmt.Sprintf(crd, kind, plural, status)
		if file := os.Getenv(RealCRDVariable); file != "" && kind == "DaskJob" {
			data, err := os.ReadFile(filepath.Clean(file))
			if err != nil {
				t.Fatalf("%s: %v", RealCRDVariable, err)
			}
			manifest = string(data)
		}
		c.Apply(t, "", manifest)
		sandbox.Eventually(t, func() error {
			served, err := c.Client.Discovery().ServerResourcesForGroupVersion(dask.String())
			if err != nil {
				return err
			}
			for _, resource := range served.APIResources {
				if resource.Name == plural {
					return nil
				}
			}
			return fmt.Errorf("cluster %q does not serve %s", c.Name, plural)
		})
	}
}
