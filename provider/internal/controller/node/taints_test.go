package node

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

var maintenance = corev1.Taint{Key: "maintenance", Effect: corev1.TaintEffectNoSchedule}

func TestOnlyFarnodesOwnTaintsAreReplaced(t *testing.T) {
	up, down, theirs := ownTaints(true), ownTaints(false), []corev1.Taint{maintenance}
	for name, c := range map[string]struct {
		actual, desired, want []corev1.Taint
		changed               bool
	}{
		"nothing to do":        {slices.Concat(up, theirs), up, slices.Concat(theirs, up), false},
		"an outage begins":     {slices.Concat(up, theirs), down, slices.Concat(theirs, down), true},
		"an outage ends":       {down, up, up, true},
		"somebody took it off": {theirs, up, slices.Concat(theirs, up), true},
	} {
		if got, changed := replaceOwnTaints(c.actual, c.desired); changed != c.changed || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v and changed %t", name, got, changed)
		}
	}
}

func TestWhatKeepsNewWorkOffTheNode(t *testing.T) {
	tainted := func(taints ...corev1.Taint) *corev1.Node { return &corev1.Node{Spec: corev1.NodeSpec{Taints: taints}} }
	for name, c := range map[string]struct {
		node        *corev1.Node
		tolerations []corev1.Toleration
		want        string
	}{
		"no Node":              {nil, nil, `node "east" is not registered yet`},
		"a cordon":             {&corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, nil, `node "east" is cordoned`},
		"somebody's taint":     {tainted(maintenance), nil, `node "east" has the taint maintenance:NoSchedule`},
		"a tolerated taint":    {tainted(maintenance), []corev1.Toleration{{Key: maintenance.Key}}, ""},
		"a mere preference":    {tainted(corev1.Taint{Key: "costly", Effect: corev1.TaintEffectPreferNoSchedule}), nil, ""},
		"farnode's own taints": {tainted(ownTaints(false)...), nil, ""},
		"Cilium's taint":       {tainted(corev1.Taint{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}), nil, ""},
		"a start-up taint":     {tainted(corev1.Taint{Key: "startup-taint.cluster-autoscaler.kubernetes.io/cni", Effect: "NoSchedule"}), nil, ""},
		"a missing route":      {tainted(corev1.Taint{Key: corev1.TaintNodeNetworkUnavailable, Effect: corev1.TaintEffectNoSchedule}), nil, ""},
		"a condition's taint":  {tainted(corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}), nil, ""},
	} {
		got := ""
		if err := checkSchedulable("east", c.node, c.tolerations); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
