package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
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

// peers makes affinity and spread count the pods of the host namespaces that they would count on the host.
func (n *renamer) peers(spec *corev1.PodSpec) {
	if !n.writing {
		return
	}
	if !n.rules.SharesNamespace() {
		eachPodTerm(spec, func(term *corev1.PodAffinityTerm) {
			if _, byName := namespacesIn(term.NamespaceSelector); !byName {
				n.notes = append(n.notes, "a namespaceSelector in its affinity reads the labels of the remote's namespaces")
			}
		})
		return
	}
	eachPodTerm(spec, func(term *corev1.PodAffinityTerm) {
		n.narrow(term.LabelSelector, n.tenantsOf(term))
		term.Namespaces, term.NamespaceSelector = nil, nil
	})
	for _, constraint := range spec.TopologySpreadConstraints {
		n.narrow(constraint.LabelSelector, ofTenants(n.namespace))
	}
}

// tenantsOf returns what picks, in a shared remote namespace, the pods of a term's host namespaces.
func (n *renamer) tenantsOf(term *corev1.PodAffinityTerm) metav1.LabelSelectorRequirement {
	if selector := term.NamespaceSelector; selector != nil && selector.Size() == 0 {
		return metav1.LabelSelectorRequirement{Key: marks.HostNamespaceLabel, Operator: metav1.LabelSelectorOpExists}
	}
	selected, byName := namespacesIn(term.NamespaceSelector)
	if !byName {
		n.notes = append(n.notes, "the remote cannot read the labels of the host's namespaces, "+
			"so a namespaceSelector in its affinity stands for its own; list the others in namespaces")
	}
	names := slices.Concat(term.Namespaces, selected)
	if !byName || len(names) == 0 {
		names = append(names, n.namespace)
	}
	return ofTenants(sorted(names)...)
}

func ofTenants(namespaces ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: marks.HostNamespaceLabel, Operator: metav1.LabelSelectorOpIn, Values: namespaces}
}

// namespacesIn returns the namespaces that a selector lists. byName is false if it asks anything else of them.
func namespacesIn(selector *metav1.LabelSelector) (names []string, byName bool) {
	if selector == nil || selector.Size() == 0 {
		return nil, true
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) > 1 {
		return nil, false
	}
	if name, found := selector.MatchLabels[corev1.LabelMetadataName]; found {
		return []string{name}, true
	}
	for _, r := range selector.MatchExpressions {
		if r.Key == corev1.LabelMetadataName && r.Operator == metav1.LabelSelectorOpIn {
			return r.Values, true
		}
	}
	return nil, false
}

// narrow limits a selector of pods to some tenants. A nil one selects no pod, and stays so.
func (n *renamer) narrow(selector *metav1.LabelSelector, tenants metav1.LabelSelectorRequirement) {
	if selector != nil {
		n.rules.matchCopiedLabels(selector)
		selector.MatchExpressions = append(selector.MatchExpressions, tenants)
	}
}

// matchCopiedLabels makes a selector take a job label both as an operator sets it, and as a plain pod's copy has it.
func (r Rules) matchCopiedLabels(selector *metav1.LabelSelector) {
	for _, key := range r.JobLabels {
		if value, found := selector.MatchLabels[key]; found && r.isJobLabel(key) {
			delete(selector.MatchLabels, key)
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
		}
	}
	for i, requirement := range selector.MatchExpressions {
		for _, value := range requirement.Values {
			if copied := r.copiedLabelValue(requirement.Key, value); copied != value {
				selector.MatchExpressions[i].Values = append(selector.MatchExpressions[i].Values, copied)
			}
		}
	}
}
