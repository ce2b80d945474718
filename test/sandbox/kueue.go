package sandbox

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

var kueue = programs.Tool{Name: "kueue", Module: "sigs.k8s.io/kueue", CRDDir: "config/components/crd/bases", Optimised: true}

const kueueBaseConfig = `apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kube-system
webhook: {port: %d, certDir: certs}
internalCertManagement: {enable: false}
featureGates: {VisibilityOnDemand: false}
leaderElection: {leaderElect: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
`

// Kueue wants a certificate at a fixed path in /etc, so it gets an /etc of its own.
const withPrivateEtc = `mount -t tmpfs etc /etc && mkdir -p /etc/kueue/metrics && cp -r certs /etc/kueue/metrics && exec "$0" "$@"`

// kueueWebhookService matches where Kueue's manifest names its Service, and captures the path.
var kueueWebhookService = regexp.MustCompile(`service:\s+name: webhook-service\s+namespace: system\s+path: (\S+)`)

// StartKueue runs the real Kueue with all its webhooks until the test ends, and returns once they answer. config is further keys
// of its Configuration. The webhooks stay registered, so the cluster must be the test's own. It needs root.
func (c *Cluster) StartKueue(t T, config string) {
	t.Helper()
	c.sandbox.NeedNodes(t)
	source, address := c.runKueue(t, config)
	manifest, err := os.ReadFile(filepath.Join(source, "config/components/webhook/manifests.yaml"))
	check(t, err)
	client := fmt.Sprintf("url: https://%s$1\n    caBundle: %s", address, base64.StdEncoding.EncodeToString(c.CA.Cert))
	c.Apply(t, "", kueueWebhookService.ReplaceAllString(string(manifest), client))

	// The mutating webhook gives each flavour a finalizer, and the validating one refuses this label.
	const probe = "---\n{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: probe}, spec: {nodeLabels: {a: %q}}}"
	Eventually(t, func() error {
		create := func(value string) Result {
			return c.TryKubectl(t, fmt.Sprintf(probe, value), "create", "--dry-run=server", "--validate=false", "--output=yaml", "-f", "-")
		}
		if good, bad := create("b"), create("!"); !strings.Contains(good.Stdout, "finalizers") || !strings.Contains(bad.Stderr, "denied") {
			return fmt.Errorf("the webhooks of Kueue do not answer: %v, %v", good, bad)
		}
		return nil
	})
}

// runKueue returns the directory of Kueue's source, and the address of its webhooks.
func (c *Cluster) runKueue(t T, config string) (source, address string) {
	t.Helper()
	binary, err := c.sandbox.store.Build(kueue)
	check(t, err)
	source, err = c.sandbox.store.Source(kueue)
	check(t, err)
	c.Kubectl(t, "apply", "--server-side", "-f", filepath.Join(source, kueue.CRDDir))
	c.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all")

	dir, port := c.sandbox.tempDir(t), FreePort()
	pair, err := c.CA.Server(c.sandbox.Address())
	check(t, err)
	check(t, os.Mkdir(filepath.Join(dir, "certs"), 0o700))
	check(t, pair.Write(filepath.Join(dir, "certs/tls")))
	check(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(fmt.Sprintf(kueueBaseConfig, port)+config), 0o600))
	cmd := exec.Command("sh", "-c", withPrivateEtc, binary, "--kubeconfig="+c.Kubeconfig, "--config=config.yaml", "--zap-log-level=error")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	p, err := startProcess(cmd, filepath.Join(dir, "kueue.log"))
	check(t, err)
	t.Cleanup(p.kill)
	showOnFailure(t, p.logPath)
	return source, hostPort(c.sandbox.Address(), port)
}
