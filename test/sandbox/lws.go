package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

var lws = programs.Tool{Name: "lws", Module: "sigs.k8s.io/lws", CRDDir: "config/crd/bases"}

// LeaderWorkerSet is the kind that NeedLeaderWorkerSet runs.
var LeaderWorkerSet = newKind("LeaderWorkerSet", "leaderworkerset.x-k8s.io", "v1", "leaderworkersets", lws)

const lwsConfig = `apiVersion: config.lws.x-k8s.io/v1alpha1
kind: Configuration
webhook: {port: %d, certDir: %s}
internalCertManagement: {enable: false}
`

var lwsOperator = operator{
	tool: lws,
	kinds: []Kind{
		LeaderWorkerSet,
		newKind("DisaggregatedSet", "disaggregatedset.x-k8s.io", "v1", "disaggregatedsets", lws),
		newKind("DisaggregatedSetRoleScaler", "disaggregatedset.x-k8s.io", "v1", "disaggregatedsetrolescalers", lws),
	},
	webhooks:   &webhooks{manifest: "config/webhook/manifests.yaml", podLabel: "leaderworkerset.sigs.k8s.io/name"},
	loadImages: func(*Cluster) error { return nil },
	command: func(_ *Cluster, l launch) (*exec.Cmd, error) {
		cmd := exec.Command(l.binary, "--kubeconfig=kubeconfig", "--config=config.yaml", "--leader-elect=false",
			"--metrics-bind-address=0", "--zap-devel=false")
		return cmd, os.WriteFile(filepath.Join(l.dir, "config.yaml"), fmt.Appendf(nil, lwsConfig, l.webhookPort, webhookCertDir), 0o600)
	},
}

// NeedLeaderWorkerSet makes sure that the real controller of LeaderWorkerSets runs on the cluster, for all namespaces
// and all tests, and that its webhooks are called in these namespaces. Its user in the audit log is "lws".
func (c *Cluster) NeedLeaderWorkerSet(t T, namespaces ...string) {
	t.Helper()
	c.needOperatorWithWebhooks(t, lwsOperator, namespaces...)
}
