package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// eachPodTerm visits the terms that place a pod near other pods, or away from them.
func eachPodTerm(spec *corev1.PodSpec, visit func(*corev1.PodAffinityTerm)) {
	if spec.Affinity == nil {
		return
	}
	for _, a := range []*corev1.PodAffinity{spec.Affinity.PodAffinity, (*corev1.PodAffinity)(spec.Affinity.PodAntiAffinity)} {
		if a == nil {
			continue
		}
		for i := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			visit(&a.RequiredDuringSchedulingIgnoredDuringExecution[i])
		}
		for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			visit(&a.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm)
		}
	}
}

// dropMergedLabelKeys takes out the matchLabelKeys that the host's API server has already written
// into their selectors. The remote's would write them again, and then reject the pod for having them twice.
func dropMergedLabelKeys(spec *corev1.PodSpec) {
	drop := func(keys []string, selector *metav1.LabelSelector) []string {
		if selector == nil {
			return keys
		}
		return slices.DeleteFunc(keys, func(key string) bool {
			return slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == key })
		})
	}
	eachPodTerm(spec, func(t *corev1.PodAffinityTerm) { t.MatchLabelKeys = drop(t.MatchLabelKeys, t.LabelSelector) })
	for i, c := range spec.TopologySpreadConstraints {
		spec.TopologySpreadConstraints[i].MatchLabelKeys = drop(c.MatchLabelKeys, c.LabelSelector)
	}
}

// peerNamespaces makes a term look for the host's pods where their copies are.
func (n *renamer) peerNamespaces(term *corev1.PodAffinityTerm) {
	for i, namespace := range term.Namespaces {
		n.set(&term.Namespaces[i], n.rules.Namespace(namespace))
	}
}
