package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// strip takes out of spec all that is about virtual nodes.
func (n NodeLabels) strip(spec *corev1.PodSpec) {
	if spec.NodeName == n[marks.ClusterLabel] {
		spec.NodeName = ""
	}
	maps.DeleteFunc(spec.NodeSelector, func(key, value string) bool { return n.owns(key, value) })
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, isNodeToleration)
	spec.TopologySpreadConstraints = slices.DeleteFunc(spec.TopologySpreadConstraints,
		func(c corev1.TopologySpreadConstraint) bool { return marks.Ours(c.TopologyKey) })
	a := spec.Affinity
	if a == nil {
		return
	}
	if a.NodeAffinity != nil {
		a.NodeAffinity = n.remoteAffinity(RequiredTerms(spec), a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a.PodAffinity != nil {
		stripPodTerms(a.PodAffinity)
	}
	if a.PodAntiAffinity != nil {
		stripPodTerms((*corev1.PodAffinity)(a.PodAntiAffinity))
	}
	if *a == (corev1.Affinity{}) {
		spec.Affinity = nil
	}
}

func (n NodeLabels) remoteAffinity(required []corev1.NodeSelectorTerm, preferred []corev1.PreferredSchedulingTerm) *corev1.NodeAffinity {
	var affinity corev1.NodeAffinity
	// Terms are alternatives, so one with nothing left in it allows every node.
	if terms := n.remoteTerms(required); len(terms) > 0 && !slices.ContainsFunc(terms, isEmptyTerm) {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
	for _, p := range preferred {
		if rest, met := n.remainder(p.Preference); met && !isEmptyTerm(rest) {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.PreferredSchedulingTerm{Weight: p.Weight, Preference: rest})
		}
	}
	if affinity.Size() == 0 {
		return nil
	}
	return &affinity
}

func isEmptyTerm(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

func stripPodTerms(a *corev1.PodAffinity) {
	a.RequiredDuringSchedulingIgnoredDuringExecution = slices.DeleteFunc(a.RequiredDuringSchedulingIgnoredDuringExecution,
		func(t corev1.PodAffinityTerm) bool { return marks.Ours(t.TopologyKey) })
	a.PreferredDuringSchedulingIgnoredDuringExecution = slices.DeleteFunc(a.PreferredDuringSchedulingIgnoredDuringExecution,
		func(t corev1.WeightedPodAffinityTerm) bool { return marks.Ours(t.PodAffinityTerm.TopologyKey) })
}
