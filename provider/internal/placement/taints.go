package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// trailingTaints follow conditions that farnode knows at first hand, or that say nothing of a node with no machine.
var trailingTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeNetworkUnavailable,
	corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
}

// startUpPrefixes are the cluster autoscaler's convention for a taint that a node has while it starts.
var startUpPrefixes = []string{"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/"}

// IsOwnTaint reports whether farnode puts a taint on its node.
func IsOwnTaint(t corev1.Taint) bool {
	return t.Key == marks.ProviderTaint || t.Key == marks.UnreachableTaint
}

// IsStartUpTaint reports whether a taint waits for an agent on the machine, as Cilium's does. None ever runs on a virtual node.
func IsStartUpTaint(t corev1.Taint) bool {
	byConvention := slices.ContainsFunc(startUpPrefixes, func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) })
	byName := t.Key == "cni.istio.io/not-ready" || t.Key == "node.cloudprovider.kubernetes.io/uninitialized"
	return byConvention || byName || strings.HasSuffix(t.Key, "/agent-not-ready")
}

// KeepsWorkOff reports whether somebody has put a taint on the node to keep work off it.
func KeepsWorkOff(t corev1.Taint) bool {
	automatic := IsOwnTaint(t) || IsStartUpTaint(t) || slices.Contains(trailingTaints, t.Key)
	return !automatic && t.Effect != corev1.TaintEffectPreferNoSchedule
}
