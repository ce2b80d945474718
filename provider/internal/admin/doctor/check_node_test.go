package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestANodeMustBeAbleToTakeWork(t *testing.T) {
	readyWith := func(spec corev1.NodeSpec) *corev1.Node { return &corev1.Node{Spec: spec, Status: nodeWith().Status} }
	harmless := []corev1.Taint{{Key: marks.ProviderTaint}, {Key: corev1.TaintNodeNetworkUnavailable}, {Key: "a", Effect: "PreferNoSchedule"}}
	for want, node := range map[string]*corev1.Node{
		"FAIL: the host has no node east":     nil,
		"FAIL: it is not Ready":               nodeWith(unserved),
		"FAIL: it is cordoned":                readyWith(corev1.NodeSpec{Unschedulable: true}),
		"warn: it has the taint a:NoSchedule": readyWith(corev1.NodeSpec{Taints: []corev1.Taint{{Key: "a", Effect: "NoSchedule"}}}),
		"ok: Ready":                           readyWith(corev1.NodeSpec{Taints: harmless}),
	} {
		expect(t, want, judgeNode("east", node))
	}
}
