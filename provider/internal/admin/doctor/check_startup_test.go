package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestWhatWaitsForAMachineIsExplainedAndNeedsNoFix(t *testing.T) {
	tainted := func(key string, effect corev1.TaintEffect) *corev1.Node {
		node := nodeWith()
		node.Spec.Taints = []corev1.Taint{{Key: key, Effect: effect}}
		return node
	}
	network := func(status corev1.ConditionStatus, reason string) *corev1.Node {
		return nodeWith(corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: status, Reason: reason})
	}
	cilium := tainted("node.cilium.io/agent-not-ready", "NoSchedule")
	expect(t, "ok: the taint node.cilium.io/agent-not-ready:NoSchedule *stops no work here; fix: \n", judgeStartUp(cilium)...)
	expect(t, "ok: Ready", judgeNode("east", cilium))
	expect(t, "ok: the host has set NetworkUnavailable (NoRouteCreated)", judgeStartUp(network("True", "NoRouteCreated"))...)
	expect(t, "", judgeStartUp(network("False", "CiliumIsUp"))...)
	expect(t, "", judgeStartUp(tainted("maintenance", "NoSchedule"))...)

	evicting := tainted("node.cilium.io/agent-not-ready", "NoExecute")
	expect(t, "", judgeStartUp(evicting)...)
	expect(t, "warn: it has the taint *the host evicts", judgeNode("east", evicting))
}
