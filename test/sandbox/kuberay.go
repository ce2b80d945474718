package sandbox

import (
	"fmt"
	"os/exec"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// RayImage holds real Ray. It is on the node of every cluster that runs KubeRay.
const RayImage = "sandbox.local/ray:1"

const rayPackage = "ray-default=2.54.0"

var rayPackages = []string{"python=3.11", rayPackage}

// rayHomeLayer goes into every image that has Ray. A head that lacks this file in its home asks three clouds'
// metadata servers where it is, even with usage statistics off.
func rayHomeLayer(file string) (image.Layer, error) {
	return image.NewLayer(file, func(b *image.Builder) {
		b.Dir("/tmp", 0o1777)
		b.File("/tmp/ray_bootstrap_config.yaml", 0o644, []byte("{}\n"))
	})
}

var kubeRay = operator{
	tool:       programs.KubeRay,
	kinds:      []Kind{RayJob, RayCluster, RayService},
	loadImages: func(c *Cluster) error { return c.loadConda(RayImage, rayPackages) },
	command: func(_ *Cluster, l launch) (*exec.Cmd, error) {
		// The operator is outside the pod network, and reaches Ray's dashboard through the API server.
		return exec.Command(l.binary, "--kubeconfig=kubeconfig", "--watch-namespace="+l.namespace, "--use-kubernetes-proxy",
			"--enable-leader-election=false", "--metrics-addr=0", "--reconcile-concurrency=4"), nil
	},
}

// NeedKubeRay makes sure that the real KubeRay runs on the cluster, for all namespaces and all tests.
// Its user in the audit log is "kuberay".
func (c *Cluster) NeedKubeRay(t T) {
	t.Helper()
	c.needOperator(t, kubeRay)
}

// StartKubeRay runs the real KubeRay until the test ends, for one namespace, or for all if that is empty.
func (c *Cluster) StartKubeRay(t T, namespace string) {
	t.Helper()
	c.startOperator(t, kubeRay, namespace)
}

const rayJobManifest = `apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: %s
spec:
  entrypoint: %q
  rayClusterSpec:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: {num-cpus: "1", object-store-memory: "100000000", disable-usage-stats: "true"}
      template:
        spec:
          nodeSelector: {%s}
          containers:
          - name: ray-head
            image: %s
            env:
            # The dashboard starts ten processes, and by default gives up on them after 30 s.
            - {name: RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT, value: "240"}
            - {name: RAY_DASHBOARD_STARTUP_TIMEOUT_S, value: "240"}
`

// RayJobManifest returns a RayJob with a head and no workers, which requests no resources.
// nodeSelector is empty, or like "farnode.dev/cluster: east".
func RayJobManifest(name, entrypoint, nodeSelector string) string {
	return fmt.Sprintf(rayJobManifest, name, entrypoint, nodeSelector, RayImage)
}
