//go:build hosts

package hosts

import (
	"errors"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// What the providers answer here is reproduced from cloud-provider-gcp, cloud-provider-aws, cloud-provider-azure,
// and the cluster autoscaler from 1.30 to 1.34.

var errForeignID = errors.New("the providerID is not one of this cloud's")

// isMachine tells the machines that the clouds of these tests have.
func isMachine(name string) bool { return strings.HasPrefix(name, "machine-") }

// gceHasInstance looks for a Node with no providerID by its name, and cannot parse another cloud's.
func gceHasInstance(node *corev1.Node) (bool, error) {
	switch id := node.Spec.ProviderID; {
	case id == "":
		return isMachine(node.Name), nil
	case !strings.HasPrefix(id, "gce://"):
		return false, errForeignID
	default:
		return isMachine(path.Base(id)), nil
	}
}

// gceAutoscalerParses skips as many characters as "gce://" has, whatever they are, and wants a project, a zone and a name.
func gceAutoscalerParses(id string) bool {
	const scheme = len("gce://")
	return len(id) >= scheme && strings.Count(id[scheme:], "/") == 2
}

func TestOnGKE(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine{name: "machine-1", providerID: "gce://project/zone/machine-1", podCIDR: "10.8.0.0/24"})
	gce := &cloud{exists: gceHasInstance, routable: isMachine}
	h.startCloud(gce)
	h.join()

	h.run("the cluster autoscaler can place every node", func(h *host) {
		// One Ready node that it cannot place ends each of its rounds before it scales anything.
		for _, node := range h.nodes() {
			if !gceAutoscalerParses(node.Spec.ProviderID) {
				h.Errorf("the autoscaler stops at node %s, whose providerID is %q", node.Name, node.Spec.ProviderID)
			}
		}
	})
	h.run("doctor names the cloud and its autoscalers", func(h *host) {
		h.cluster.Apply(h, "kube-system", `{apiVersion: v1, kind: ConfigMap, data: {status: "autoscalerStatus: Initializing"},
  metadata: {name: cluster-autoscaler-status,
    annotations: {cluster-autoscaler.kubernetes.io/last-updated: "2020-01-01 00:00:00.5 +0000 UTC"}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: kube-dns-autoscaler}, spec: {replicas: 0, selector: {matchLabels: {app: dns}},
  template: {metadata: {labels: {app: dns}}, spec: {containers: [{name: main, image: cluster-proportional-autoscaler}]}}}}`)
		h.checkDoctor("ok", "cloud", "the host is on GCE")
		h.checkDoctor("warn", "autoscaler", "Initializing since 2020-01-01")
		h.checkDoctor("ok", "dns autoscaler", "kube-system/kube-dns-autoscaler")
	})
	h.run("a route that cannot be made stops no work and starts no fight", func(h *host) {
		h.allocate(h.node, "10.8.1.0/24")
		h.awaitTaint(h.node, corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule)
		h.checkWorksAndLeavesNetworkCondition("NoRouteCreated")
	})
	// This is the controller before it learnt to skip nodes with the label components.gke.io/gke-unmanaged-node.
	h.run("the Node outlives farnode", func(h *host) {
		h.checkCloudKeepsNode(gce, machine{name: "lost", providerID: "gce://project/zone/lost"})
	})
}

// awsHasInstance reports a name that it cannot find as an error, and not as a machine that has gone.
func awsHasInstance(node *corev1.Node) (bool, error) {
	switch id := node.Spec.ProviderID; {
	case id == "" && !isMachine(node.Name):
		return false, errors.New("instance not found")
	case id != "" && !strings.HasPrefix(id, "aws://"):
		return false, errForeignID
	default:
		return isMachine(node.Name), nil
	}
}

func TestOnEKS(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine{name: "machine-1", providerID: "aws:///zone/i-1"})
	aws := &cloud{exists: awsHasInstance}
	h.startCloud(aws)
	h.join()

	h.run("the cluster autoscaler passes over the node", func(h *host) {
		node, err := h.getNode(h.node)
		h.must(err)
		if id := node.Spec.ProviderID; id != "" {
			h.Errorf("up to 1.32 the autoscaler skips only an empty providerID, and stops at %q", id)
		}
		if node.Annotations["k8s.io/cluster-autoscaler-enabled"] != "false" {
			h.Error("the autoscaler looks for the node's machine, and logs an error in each round")
		}
	})
	h.run("the Node outlives farnode", func(h *host) {
		h.checkCloudKeepsNode(aws, machine{name: "lost", providerID: "aws:///zone/i-2"})
	})
}

func isUnmanagedByAzure(node *corev1.Node) bool {
	return node.Labels["kubernetes.azure.com/managed"] == "false"
}

func TestOnAKSWithKubenet(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine{name: "machine-1", providerID: "azure:///subscriptions/s/machine-1", podCIDR: "10.8.0.0/24"})
	azure := &cloud{
		exists: func(node *corev1.Node) (bool, error) { return isUnmanagedByAzure(node) || isMachine(node.Name), nil },
		// It makes no route to an unmanaged node, but says that it has.
		routable: func(name string) bool {
			node, err := h.getNode(name)
			return err == nil && (isUnmanagedByAzure(node) || isMachine(name))
		},
	}
	h.startCloud(azure)
	h.join()

	h.run("a route starts no fight", func(h *host) {
		h.allocate(h.node, "10.8.1.0/24")
		h.checkWorksAndLeavesNetworkCondition("RouteCreated")
	})
	h.run("the Node outlives farnode", func(h *host) {
		h.checkCloudKeepsNode(azure, machine{name: "lost", providerID: "azure:///subscriptions/s/lost"})
	})
}
