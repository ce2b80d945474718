//go:build hosts

package hosts

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	ciliumTaint = "node.cilium.io/agent-not-ready"
	ciliumIsUp  = `{"status":{"conditions":[{"type":"NetworkUnavailable","status":"False","reason":"CiliumIsUp"}]}}`
	ciliumAgent = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cilium}, spec: {selector: {matchLabels: {k8s-app: cilium}},
  template: {metadata: {labels: {k8s-app: cilium}}, spec: {nodeSelector: {%s}, tolerations: [{operator: Exists}],
    containers: [{name: agent, image: cilium}]}}}}`
)

// markAsCilium reproduces what Cilium's operator does to the virtual node. Where an agent is bound and none is Ready, it adds its taint.
// Where one is Ready, it lifts the taint and sets NetworkUnavailable. Where none is bound, it does nothing.
func (h *host) markAsCilium(ctx context.Context) error {
	core := h.cluster.Client.CoreV1()
	agents, err := core.Pods(h.namespace).
		List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=cilium", FieldSelector: "spec.nodeName=" + h.node})
	if err != nil || len(agents.Items) == 0 {
		return err
	}
	node, err := h.getNode(h.node)
	if err != nil {
		return err
	}
	ready, tainted := slices.ContainsFunc(agents.Items, isReady), hasTaint(node, ciliumTaint, corev1.TaintEffectNoSchedule)
	switch {
	case !ready && !tainted:
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: ciliumTaint, Effect: corev1.TaintEffectNoSchedule})
		_, err = core.Nodes().Update(ctx, node, metav1.UpdateOptions{})
	case ready && tainted:
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == ciliumTaint })
		_, err = core.Nodes().Update(ctx, node, metav1.UpdateOptions{})
	case ready && conditionOf(node, corev1.NodeNetworkUnavailable).Reason != "CiliumIsUp":
		_, err = core.Nodes().Patch(ctx, h.node, types.StrategicMergePatchType, []byte(ciliumIsUp), metav1.PatchOptions{}, "status")
	}
	return err
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func TestWithCilium(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine{name: "machine-1"})
	h.join()
	h.background(func() {
		// What fails, as by a conflict, is done in the next round.
		wait.UntilWithContext(t.Context(), func(ctx context.Context) { _ = h.markAsCilium(ctx) }, 200*time.Millisecond)
	})

	h.run("the agent of its chart stays off the node", func(h *host) {
		h.cluster.Apply(h, h.namespace, fmt.Sprintf(ciliumAgent, "kubernetes.io/os: linux"))
		var wanted int32
		sandbox.Eventually(h, func() error {
			agent, err := h.cluster.Client.AppsV1().DaemonSets(h.namespace).Get(h.Context(), "cilium", metav1.GetOptions{})
			if err != nil {
				return err
			}
			if wanted = agent.Status.DesiredNumberScheduled; wanted == 0 {
				return fmt.Errorf("the DaemonSet has the status %+v", agent.Status)
			}
			return nil
		})
		if wanted != 1 {
			h.Errorf("the DaemonSet wants %d pods on a host of one machine", wanted)
		}
	})
	h.run("its taint stops no work", func(h *host) {
		h.cluster.Kubectl(h, "taint", "node", h.node, "--overwrite", ciliumTaint+":NoSchedule")
		h.checkRunsWork()
	})
	h.run("an agent that selects every node lifts the taint and starts no fight", func(h *host) {
		h.cluster.Kubectl(h, "delete", "daemonset", "cilium", "--namespace", h.namespace)
		h.cluster.Apply(h, h.namespace, fmt.Sprintf(ciliumAgent, ""))
		h.checkWorksAndLeavesNetworkCondition("CiliumIsUp")
		h.awaitNode(h.node, "lose the taint", func(node *corev1.Node) bool { return !hasTaint(node, ciliumTaint, corev1.TaintEffectNoSchedule) })
	})
}
