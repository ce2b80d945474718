package pool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Scope is all that a scoped quota can tell pods apart by.
type Scope struct {
	PriorityClass  string `json:"priorityClass,omitempty"`
	Terminating    bool   `json:"terminating,omitempty"`
	BestEffort     bool   `json:"bestEffort,omitempty"`
	CrossNamespace bool   `json:"crossNamespace,omitempty"`
}

// ScopeOf takes a spec that has its cluster's defaults.
func ScopeOf(spec *corev1.PodSpec) Scope {
	demand := PodDemand(&corev1.Pod{Spec: *spec})
	compute := demand[corev1.ResourceCPU] + demand[corev1.ResourceMemory] + demand[corev1.ResourceLimitsCPU] + demand[corev1.ResourceLimitsMemory]
	return Scope{
		PriorityClass: spec.PriorityClassName, Terminating: spec.ActiveDeadlineSeconds != nil,
		BestEffort: compute == 0, CrossNamespace: crossesNamespaces(spec.Affinity),
	}
}

func crossesNamespaces(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	var terms []corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if a := affinity.PodAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}

// IsIn reports whether a quota counts the pods of this scope.
func (s Scope) IsIn(quota *corev1.ResourceQuota) bool {
	var wanted []corev1.ScopedResourceSelectorRequirement
	for _, name := range quota.Spec.Scopes {
		wanted = append(wanted, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		wanted = append(wanted, selector.MatchExpressions...)
	}
	return !slices.ContainsFunc(wanted, func(r corev1.ScopedResourceSelectorRequirement) bool { return !s.meets(r) })
}

func (s Scope) meets(r corev1.ScopedResourceSelectorRequirement) bool {
	switch r.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return s.Terminating
	case corev1.ResourceQuotaScopeNotTerminating:
		return !s.Terminating
	case corev1.ResourceQuotaScopeBestEffort:
		return s.BestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !s.BestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return s.CrossNamespace
	case corev1.ResourceQuotaScopePriorityClass:
		return s.meetsClass(r)
	default:
		return false
	}
}

func (s Scope) meetsClass(r corev1.ScopedResourceSelectorRequirement) bool {
	switch r.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(r.Values, s.PriorityClass)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(r.Values, s.PriorityClass)
	case corev1.ScopeSelectorOpDoesNotExist:
		return s.PriorityClass == ""
	default:
		return s.PriorityClass != ""
	}
}
