//go:build heavy

// Package heavy runs the examples of real Spark and real PyTorch through farnode, real flytekit, real Argo Workflows,
// the web pages of Ray and Spark through a host Service, and kubectl top with the real metrics-server. The images take gigabytes,
// so only "make test-heavy" runs it.
package heavy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		return m.Run()
	})
}

// A run is a host that has only a kind's CRD, a remote, and a namespace on both.
type run struct {
	*testing.T
	host, remote *sandbox.Cluster
	namespace    string
}

func newRun(t *testing.T, kind sandbox.Kind) run {
	t.Helper()
	box.NeedNodes(t)
	if err := box.Start("host", "west"); err != nil {
		t.Fatal(err)
	}
	r := run{T: t, host: box.Cluster(t, "host"), remote: box.Cluster(t, "west")}
	r.host.InstallCRDs(t, kind)
	r.namespace = sandbox.Namespace(t, r.host, r.remote)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.describe(r.host, "describe", kind.Name), r.describe(r.remote, "describe", "pods"),
				r.describe(r.remote, "logs", "--selector=!absent", "--all-containers", "--prefix", "--tail=40"))
		}
	})
	return r
}

// describe also works during clean-up, when the test's context has ended.
func (r run) describe(c *sandbox.Cluster, args ...string) string {
	out, _ := c.KubectlCommand(context.WithoutCancel(r.Context()), append(args, "--namespace", r.namespace)...).CombinedOutput()
	return string(out)
}

// applyExample starts farnode, and applies a file of manifests/examples with another image.
func (r run) applyExample(file, image, plugin string) {
	r.Helper()
	farnode := box.StartFarnode(r, sandbox.FarnodeOptions{
		HostKubeconfig: r.host.Admin(r).Kubeconfig, RemoteKubeconfig: r.remote.Admin(r).Kubeconfig,
		Config: "apiVersion: farnode.dev/v1alpha1\nkind: Config\nmappings: {serviceAccounts: [{name: spark}]}",
		Flags:  []string{"--enabled-plugins", plugin},
	})
	example, err := os.ReadFile(filepath.Join("../../manifests/examples", file))
	if err != nil {
		r.Fatal(err)
	}
	manifest := regexp.MustCompile(`image: \S+`).ReplaceAllString(string(example), "image: "+image)
	r.host.Apply(r, r.namespace, strings.ReplaceAll(manifest, "farnode.dev/cluster: east", "farnode.dev/cluster: "+farnode.NodeName))
}

// startFarnodeWithNetwork starts a farnode that has the shipped rules on the host, and one Role on the remote.
// It returns the node's name.
func (r run) startFarnodeWithNetwork(network, plugins string) string {
	r.Helper()
	r.remote.LoadRelayImage(r)
	node, config := sandbox.UniqueName(r), sandbox.NetworkConfig(network, "")
	if strings.Contains(network, "hostAPI") {
		r.host.MakeHostAPISecret(r, node)
	}
	onHost := r.host.ServiceAccount(r, r.namespace, "farnode")
	r.host.GrantClusterWide(r, onHost, box.HostRules(r, node, config)...)
	onRemote := r.remote.ServiceAccount(r, r.namespace, "farnode", box.RemoteRules(r)...)
	return box.StartFarnode(r, sandbox.FarnodeOptions{
		NodeName: node, HostKubeconfig: onHost.Kubeconfig, RemoteKubeconfig: onRemote.Kubeconfig,
		Config: "apiVersion: farnode.dev/v1alpha1\nkind: Config\n" + config,
		Flags:  []string{"--remote-namespace", r.namespace, "--enabled-plugins", plugins},
	}).NodeName
}

// await waits until kubectl, on the host, prints something that matches want.
func (r run) await(want string, args ...string) {
	r.Helper()
	pattern, start := regexp.MustCompile(want), time.Now()
	sandbox.Within(r, 3*time.Minute, func() error {
		if result := r.host.TryKubectl(r, "", append(args, "--namespace", r.namespace)...); !pattern.MatchString(result.Stdout) {
			return fmt.Errorf("kubectl %s does not print %s:\n%s%s", args, want, result.Stdout, result.Stderr)
		}
		return nil
	})
	r.Logf("%q after another %s", want, time.Since(start).Round(time.Second))
}

// awaitNoPods waits until the operator's pods and their shadows are gone.
func (r run) awaitNoPods() {
	r.Helper()
	sandbox.Eventually(r, func() error {
		for _, c := range []*sandbox.Cluster{r.remote, r.host} {
			if pods := c.Kubectl(r, "get", "pods", "--output=name", "--namespace", r.namespace); pods != "" {
				return fmt.Errorf("cluster %q still has %s", c.Name, pods)
			}
		}
		return nil
	})
}
