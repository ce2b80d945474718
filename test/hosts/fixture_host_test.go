//go:build hosts

package hosts

import (
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

// A host is a control plane of one test's own. Its machines are Nodes with no kubelet, which look like those of some distribution.
type host struct {
	*testing.T
	cluster, remote            *sandbox.Cluster
	namespace, remoteNamespace string
	// node is the name of the virtual node, and farnode is nil until the join.
	node    string
	farnode *sandbox.Farnode
	// remoteKubeconfig is farnode's.
	remoteKubeconfig string
}

// A machine is a real node, as far as others can tell.
type machine struct {
	name, providerID, podCIDR, address string
	// cpus defaults to 4.
	cpus int
}

func newHost(t *testing.T, machines ...machine) *host {
	t.Helper()
	box.NeedNodes(t)
	h := &host{T: t, cluster: box.ControlPlane(t, "own"), remote: box.Cluster(t, "east"), node: sandbox.UniqueName(t)}
	h.namespace, h.remoteNamespace = sandbox.Namespace(t, h.cluster), sandbox.Namespace(t, h.remote)
	for _, m := range machines {
		h.addMachine(m)
	}
	return h
}

func (h *host) addMachine(m machine) {
	h.Helper()
	heartbeat, err := player.AddNode(h.Context(), h.cluster.Client, m.name)
	h.must(err)
	h.background(func() { _ = heartbeat() })
	if m.cpus == 0 {
		m.cpus = 4
	}
	h.patchNode(m.name, fmt.Sprintf(`{"metadata":{"labels":{"kubernetes.io/os":"linux"}},"spec":{"providerID":%q}}`, m.providerID))
	h.patchNode(m.name, fmt.Sprintf(`{"status":{"capacity":{"cpu":%[1]d,"pods":110},"allocatable":{"cpu":%[1]d,"pods":110}}}`, m.cpus),
		"status")
	if m.address != "" {
		h.patchNode(m.name, fmt.Sprintf(`{"status":{"addresses":[{"type":"InternalIP","address":%q}]}}`, m.address), "status")
	}
	if m.podCIDR != "" {
		h.allocate(m.name, m.podCIDR)
	}
}

// allocate gives a Node a range for its pods, as a controller manager with --allocate-node-cidrs does for every Node.
func (h *host) allocate(node, podCIDR string) {
	h.Helper()
	h.patchNode(node, fmt.Sprintf(`{"spec":{"podCIDR":%[1]q,"podCIDRs":[%[1]q]}}`, podCIDR))
}

// background runs work that ends with the test's context, and has the test wait for it.
func (h *host) background(work func()) {
	var running sync.WaitGroup
	running.Go(work)
	h.Cleanup(running.Wait)
}

// join starts farnode with no config, the shipped rules on the host and one Role on the remote, and waits until it serves the node.
func (h *host) join() {
	h.Helper()
	onHost := h.cluster.ServiceAccount(h, h.namespace, "farnode")
	h.cluster.GrantClusterWide(h, onHost, box.HostRules(h, h.node, "")...)
	h.remoteKubeconfig = h.remote.ServiceAccount(h, h.remoteNamespace, "farnode", box.RemoteRules(h)...).Kubeconfig
	h.farnode = box.StartFarnode(h, sandbox.FarnodeOptions{
		NodeName: h.node, HostKubeconfig: onHost.Kubeconfig, RemoteKubeconfig: h.remoteKubeconfig,
		Flags: []string{"--remote-namespace", h.remoteNamespace, "--enabled-plugins", ""},
	})
	h.awaitNode(h.node, "serve its kubelet API", func(node *corev1.Node) bool {
		return conditionOf(node, "KubeletAPIReady").Status == corev1.ConditionTrue
	})
}

// run runs a subtest on the same host, and returns when it has ended.
func (h *host) run(name string, test func(*host)) {
	h.Run(name, func(t *testing.T) {
		sub := *h
		sub.T = t
		test(&sub)
	})
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) getNode(name string) (*corev1.Node, error) {
	return h.cluster.Client.CoreV1().Nodes().Get(h.Context(), name, metav1.GetOptions{})
}

func (h *host) nodes() []corev1.Node {
	h.Helper()
	list, err := h.cluster.Client.CoreV1().Nodes().List(h.Context(), metav1.ListOptions{})
	h.must(err)
	return list.Items
}

func (h *host) patchNode(name, patch string, subresource ...string) {
	h.Helper()
	_, err := h.cluster.Client.CoreV1().Nodes().
		Patch(h.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	h.must(err)
}

func (h *host) setReady(name string, status corev1.ConditionStatus) {
	h.Helper()
	h.patchNode(name, fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, status), "status")
}

func (h *host) awaitNode(name, what string, check func(*corev1.Node) bool) (node *corev1.Node) {
	h.Helper()
	sandbox.Eventually(h, func() (err error) {
		if node, err = h.getNode(name); err == nil && !check(node) {
			err = fmt.Errorf("node %s does not %s: it has the taints %v", name, what, node.Spec.Taints)
		}
		return err
	})
	return node
}

func (h *host) awaitTaint(name, key string, effect corev1.TaintEffect) {
	h.Helper()
	h.awaitNode(name, "get the taint "+key, func(node *corev1.Node) bool { return hasTaint(node, key, effect) })
}

// checkRunsWork runs a pod through the virtual node to its end, and returns its name.
func (h *host) checkRunsWork() string {
	h.Helper()
	name := sandbox.UniqueName(h)
	h.cluster.Apply(h, h.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {restartPolicy: Never,
  nodeSelector: {farnode.dev/cluster: %s}, containers: [{name: main, image: %q, command: [echo, hello]}]}}`,
		name, h.node, sandbox.BusyboxImage))
	sandbox.Eventually(h, func() error {
		pod, err := h.cluster.Client.CoreV1().Pods(h.namespace).Get(h.Context(), name, metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodSucceeded {
			err = fmt.Errorf("a pod for the virtual node is %s, and bound to %q", pod.Status.Phase, pod.Spec.NodeName)
		}
		return err
	})
	return name
}

// checkWorksAndLeavesNetworkCondition waits until another program has set NetworkUnavailable on the virtual node with this reason.
// From then on, through a restart of farnode and the run of a pod, no version of the Node may say otherwise.
func (h *host) checkWorksAndLeavesNetworkCondition(reason string) {
	h.Helper()
	reasonOn := func(node *corev1.Node) string { return conditionOf(node, corev1.NodeNetworkUnavailable).Reason }
	first := h.awaitNode(h.node, "get the reason "+reason, func(node *corev1.Node) bool { return reasonOn(node) == reason })
	versions, err := h.cluster.Client.CoreV1().Nodes().
		Watch(h.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + h.node, ResourceVersion: first.ResourceVersion})
	h.must(err)
	defer versions.Stop()

	h.farnode.Stop()
	h.farnode.Restart()
	h.checkRunsWork()

	const last = "example.com/last-version"
	h.patchNode(h.node, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, last, reason))
	for event := range versions.ResultChan() {
		node, isNode := event.Object.(*corev1.Node)
		switch {
		case !isNode:
			h.Fatalf("the watch failed: %v", event.Object)
		case reasonOn(node) != reason:
			h.Fatalf("the reason of NetworkUnavailable went from %s to %q", reason, reasonOn(node))
		case node.Annotations[last] == reason:
			return
		}
	}
	h.Fatal("the watch ended early")
}

func conditionOf(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func hasTaint(node *corev1.Node, key string, effect corev1.TaintEffect) bool {
	for _, taint := range node.Spec.Taints {
		if taint.Key == key && taint.Effect == effect {
			return true
		}
	}
	return false
}

// checkDoctor wants a line of farnode doctor with this result, check and words.
func (h *host) checkDoctor(result, check, words string) {
	h.Helper()
	cmd := exec.CommandContext(h.Context(), box.FarnodeBinary(h), "doctor", h.node, "--kubeconfig", h.cluster.Kubeconfig,
		"--remote-kubeconfig", h.remoteKubeconfig, "--remote-namespace", h.remoteNamespace, "--enabled-plugins", "")
	// Its exit code is that of all checks.
	out, _ := cmd.CombinedOutput()
	if line := regexp.MustCompile(`(?m)^` + result + ` +` + check + ` .*` + regexp.QuoteMeta(words)); !line.Match(out) {
		h.Errorf("doctor does not say %s of %q with %q:\n%s", result, check, words, out)
	}
}
