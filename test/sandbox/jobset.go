package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

var jobSetTool = programs.Tool{Name: "jobset", Module: "sigs.k8s.io/jobset", CRDDir: "config/components/crd/bases"}

// JobSet is the kind that NeedJobSet runs.
var JobSet = newKind("JobSet", "jobset.x-k8s.io", "v1alpha2", "jobsets", jobSetTool)

const jobSetConfig = `apiVersion: config.jobset.x-k8s.io/v1alpha1
kind: Configuration
webhook: {port: %d, certDir: %s}
internalCertManagement: {enable: false}
`

var jobSetOperator = operator{
	tool:       jobSetTool,
	kinds:      []Kind{JobSet},
	webhooks:   &webhooks{manifest: "config/components/webhook/manifests.yaml", podLabel: "jobset.sigs.k8s.io/jobset-name"},
	loadImages: func(*Cluster) error { return nil },
	command: func(_ *Cluster, l launch) (*exec.Cmd, error) {
		cmd := exec.Command(l.binary, "--kubeconfig=kubeconfig", "--config=config.yaml", "--leader-elect=false", "--metrics-bind-address=0")
		return cmd, os.WriteFile(filepath.Join(l.dir, "config.yaml"), fmt.Appendf(nil, jobSetConfig, l.webhookPort, webhookCertDir), 0o600)
	},
}

// NeedJobSet makes sure that the real controller of JobSets runs on the cluster, for all namespaces
// and all tests, and that its webhooks are called in these namespaces.
func (c *Cluster) NeedJobSet(t T, namespaces ...string) {
	t.Helper()
	c.needOperatorWithWebhooks(t, jobSetOperator, namespaces...)
}
