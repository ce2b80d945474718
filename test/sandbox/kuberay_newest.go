package sandbox

import (
	"os/exec"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// RayServeImage is RayImage with what Ray Serve needs. It is on the node of a cluster that runs the newest KubeRay.
const RayServeImage = "sandbox.local/ray-serve:1"

var rayServePackages = []string{"python=3.11", rayPackage, "fastapi", "uvicorn", "watchfiles"}

var newestKubeRay = programs.Tool{Name: "kuberay-newest", Module: programs.KubeRay.Module, CRDDir: programs.KubeRay.CRDDir}

// RayCronJob is the kind that only the newest KubeRay has.
var RayCronJob = newKind("RayCronJob", "ray.io", "v1", "raycronjobs", newestKubeRay)

// KubeRayCluster starts a cluster with a real node for this test alone, and on it the newest KubeRay with its own CRDs.
// The shared clusters keep those of the older one.
func (s *Sandbox) KubeRayCluster(t T, name string) *Cluster {
	t.Helper()
	o := operator{
		tool: newestKubeRay, kinds: []Kind{RayCronJob},
		loadImages: func(c *Cluster) error { return c.loadConda(RayServeImage, rayServePackages) },
		command: func(c *Cluster, l launch) (*exec.Cmd, error) {
			cmd, err := kubeRay.command(c, l)
			if err == nil {
				cmd.Args = append(cmd.Args, "--feature-gates=RayCronJob=true")
			}
			return cmd, err
		},
	}
	for _, kind := range kubeRay.kinds {
		kind.operator = newestKubeRay
		o.kinds = append(o.kinds, kind)
	}
	c := s.PrivateCluster(t, name)
	c.startOperator(t, o, "")
	return c
}
