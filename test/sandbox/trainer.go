package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

var trainerTool = programs.Tool{Name: "trainer", Module: "github.com/kubeflow/trainer/v2", CRDDir: "manifests/base/crds"}

// The kinds of Kubeflow Trainer.
var (
	TrainJob               = newKind("TrainJob", "trainer.kubeflow.org", "v1alpha1", "trainjobs", trainerTool)
	TrainingRuntime        = newKind("TrainingRuntime", "trainer.kubeflow.org", "v1alpha1", "trainingruntimes", trainerTool)
	ClusterTrainingRuntime = newKind("ClusterTrainingRuntime", "trainer.kubeflow.org", "v1alpha1", "clustertrainingruntimes", trainerTool)
)

const trainerConfig = `apiVersion: config.trainer.kubeflow.org/v1alpha1
kind: Configuration
health: {healthProbeBindAddress: %q}
webhook: {port: %d}
metrics: {bindAddress: "0"}
leaderElection: {leaderElect: false}
certManagement: {enable: false}
`

var trainerOperator = operator{
	tool:          trainerTool,
	kinds:         []Kind{TrainJob, TrainingRuntime, ClusterTrainingRuntime, JobSet},
	webhooks:      &webhooks{manifest: "manifests/base/webhook/manifests.yaml"},
	probeInConfig: true,
	loadImages:    func(*Cluster) error { return nil },
	command: func(_ *Cluster, l launch) (*exec.Cmd, error) {
		cmd := exec.Command(l.binary, "--kubeconfig=kubeconfig", "--config=config.yaml")
		return cmd, os.WriteFile(filepath.Join(l.dir, "config.yaml"), fmt.Appendf(nil, trainerConfig, l.probe, l.webhookPort), 0o600)
	},
}

// NeedTrainer is NeedJobSet, and does the same for Kubeflow Trainer, which makes a JobSet of each TrainJob.
func (c *Cluster) NeedTrainer(t T, namespaces ...string) {
	t.Helper()
	c.NeedJobSet(t, namespaces...)
	c.needOperatorWithWebhooks(t, trainerOperator, namespaces...)
}
