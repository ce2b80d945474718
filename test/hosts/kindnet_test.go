//go:build hosts

package hosts

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// routesOfKindnet reproduces kindnetd on the machine with this address: it routes each other Node's podCIDR by way of
// that Node's InternalIP, and stops at the first error. The real one then panics.
// The kernel judges the routes, in a network namespace that has only the machines' link and lasts for one command.
func routesOfKindnet(address string, nodes []corev1.Node) (string, error) {
	commands := []string{
		"link add eth0 type veth peer name far", "link set far up", "link set eth0 up", "addr add " + address + "/16 dev eth0",
	}
	for _, node := range nodes {
		for _, a := range node.Status.Addresses {
			isAnotherMachine := a.Type == corev1.NodeInternalIP && a.Address != address
			if isAnotherMachine && node.Spec.PodCIDR != "" {
				commands = append(commands, fmt.Sprintf("route add %s via %s", node.Spec.PodCIDR, a.Address))
			}
		}
	}
	cmd := exec.Command("unshare", "--net", "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(append(commands, "route show"), "\n") + "\n")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestKindnetRoutesAsBeforeAndLogsStillWork(t *testing.T) {
	t.Parallel()
	// minikube runs kindnet too, on machines with no providerID.
	for name, scheme := range map[string]string{"kind": "kind://docker/kind/", "minikube": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			// farnode's address is in the first machine's range, as that of a pod there would be.
			for i, podCIDR := range []string{box.Address() + "/32", "10.244.1.0/24"} {
				m := machine{name: fmt.Sprint("machine-", i), podCIDR: podCIDR, address: fmt.Sprint("172.18.0.", i+2)}
				if scheme != "" {
					m.providerID = scheme + m.name
				}
				h.addMachine(m)
			}
			const second = "172.18.0.3"
			before, err := routesOfKindnet(second, h.nodes())
			if err != nil || !strings.Contains(before, "via 172.18.0.2") {
				t.Fatalf("before the join, kindnet has no route to the first machine: %v: %s", err, before)
			}

			h.join()
			h.allocate(h.node, "10.244.2.0/24")
			after, err := routesOfKindnet(second, h.nodes())
			// The kernel may print a route before it has seen the link's carrier.
			same := strings.ReplaceAll(after, "linkdown ", "") == strings.ReplaceAll(before, "linkdown ", "")
			if err != nil || !same {
				t.Errorf("after the join, kindnet gets %v:\n%sand before it had:\n%s", err, after, before)
			}
			if log := h.cluster.Kubectl(t, "logs", "--namespace", h.namespace, h.checkRunsWork()); log != "hello\n" {
				t.Errorf("kubectl logs prints %q", log)
			}

			h.cluster.Apply(t, "kube-system", `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: kindnet, labels: {k8s-app: kindnet}},
  spec: {selector: {matchLabels: {k8s-app: kindnet}}, template: {metadata: {labels: {k8s-app: kindnet}},
    spec: {nodeSelector: {kubernetes.io/os: linux}, tolerations: [{operator: Exists}], containers: [{name: main, image: kindnetd}]}}}}`)
			h.checkDoctor("ok", "address", "the host runs kindnet")
		})
	}
}
