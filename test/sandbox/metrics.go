package sandbox

import (
	"fmt"
	"os/exec"
	"path/filepath"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

const metricsService = `{apiVersion: v1, kind: Service, metadata: {name: metrics-server}, spec: {type: ExternalName, externalName: %q}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.metrics.k8s.io},
  spec: {group: metrics.k8s.io, version: v1beta1,
  groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true,
    service: {namespace: kube-system, name: metrics-server, port: %d}}}`

// StartMetricsServer runs the real metrics-server, as the cluster's metrics API, until the test ends.
// It verifies the kubelets' certificates, and has figures after two readings 10 s apart.
func (c *Cluster) StartMetricsServer(t T) {
	t.Helper()
	binary, err := c.sandbox.store.Build(programs.MetricsServer)
	check(t, err)
	dir, port := c.sandbox.tempDir(t), FreePort()
	kubeconfig := c.User(t, programs.MetricsServer.Name, "system:masters").Kubeconfig
	// The API server has no certificate as a proxy. It authorizes the caller itself, and passes the request on as nobody's.
	c.GrantClusterWide(t, &User{Name: "system:anonymous"}, Rule("metrics.k8s.io", "pods nodes", "get list"),
		rbacv1.PolicyRule{NonResourceURLs: []string{"/apis", "/apis/*"}, Verbs: []string{"get"}})
	p, err := startProcess(exec.Command(binary, "--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig,
		"--authorization-kubeconfig="+kubeconfig, "--authentication-skip-lookup", "--cert-dir="+dir,
		"--bind-address="+c.sandbox.Address(), fmt.Sprint("--secure-port=", port), "--metric-resolution=10s",
		"--kubelet-request-timeout=9s", "--kubelet-preferred-address-types=InternalIP", "--kubelet-use-node-status-port"),
		filepath.Join(dir, "metrics-server.log"))
	check(t, err)
	t.Cleanup(p.kill)
	showOnFailure(t, p.logPath)

	c.Apply(t, metav1.NamespaceSystem, fmt.Sprintf(metricsService, c.sandbox.Address(), port))
	t.Cleanup(func() {
		// An API that does not answer would hold up the deletion of every namespace.
		ctx, cancel := cleanupContext()
		defer cancel()
		services := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
		_ = c.Dynamic.Resource(services).Delete(ctx, "v1beta1.metrics.k8s.io", metav1.DeleteOptions{})
	})
	Eventually(t, func() error {
		return c.Client.CoreV1().RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1/pods").Do(t.Context()).Error()
	})
}
