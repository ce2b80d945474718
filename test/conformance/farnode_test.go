//go:build conformance

package conformance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// The suite gives each of its namespaces this label.
const suiteLabel = "e2e-framework"

// routing sends the suite's pods to the node, since no spec selects it.
const routing = `
webhook: {enabled: true, port: %d}
routes: [{plugins: [pod], namespaceSelector: {matchExpressions: [{key: ` + suiteLabel + `, operator: Exists}]}}]
`

// configs each prepare farnode's account on the remote, and return it with the settings besides routing.
var configs = map[string]func(r run, namespace string) (*sandbox.User, string){
	"defaults": func(r run, namespace string) (*sandbox.User, string) {
		return r.remote.ServiceAccount(r, namespace, "farnode", box.RemoteRules(r)...), "remote: {namespace: " + namespace + "}"
	},
	"permissive": func(r run, namespace string) (*sandbox.User, string) {
		user := r.remote.ServiceAccount(r, namespace, "farnode")
		rules := append(box.RemoteRules(r), sandbox.Rule("", "nodes", "list watch"), sandbox.Rule("", "namespaces", "create"))
		r.remote.GrantClusterWide(r, user, rules...)
		r.host.RouteToPodsOf(r, r.remote)
		return user, `
remote: {createNamespaces: true, routed: true}
allow: {hostPath: true, hostNamespaces: true, privileged: true}
mappings: {runtimeClasses: [{name: "*", remote: ""}]}`
	},
}

// startFarnode starts the host's only node under the shipped rules, and waits until pods are routed to it.
func (r run) startFarnode() {
	onRemote, settings := configs[r.config](r, sandbox.Namespace(r, r.remote))
	config := fmt.Sprintf(routing, sandbox.FreePort()) + settings + "\n"
	namespace := sandbox.Namespace(r, r.host)
	onHost := r.host.ServiceAccount(r, namespace, "farnode")
	r.host.GrantClusterWide(r, onHost, box.HostRules(r, r.config, config)...)
	farnode := box.StartFarnode(r, sandbox.FarnodeOptions{
		NodeName: r.config, HostKubeconfig: onHost.Kubeconfig, RemoteKubeconfig: onRemote.Kubeconfig,
		Config: "apiVersion: farnode.dev/v1alpha1\nkind: Config" + config,
	})
	r.Cleanup(func() { r.must(os.WriteFile(filepath.Join(r.dir, "farnode.log"), []byte(farnode.Log()), 0o644)) })

	r.host.Kubectl(r, "label", "namespace", namespace, suiteLabel+"=probe")
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
	sandbox.Eventually(r, func() error {
		pod, err := r.host.Client.CoreV1().Pods(namespace).Create(r.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && len(pod.Spec.NodeSelector) == 0 {
			return errors.New("the host does not call the webhook")
		}
		return err
	})
	sandbox.Eventually(r, r.nodeTakesPods)
}

func (r run) nodeTakesPods() error {
	node, err := r.host.Client.CoreV1().Nodes().Get(r.Context(), r.config, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(node.Spec.Taints) > 1 {
		return fmt.Errorf("the node has the taints %v", node.Spec.Taints)
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == "KubeletAPIReady" && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return fmt.Errorf("the node does not serve logs: %v", node.Status.Conditions)
}
