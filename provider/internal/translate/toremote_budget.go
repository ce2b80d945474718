package translate

import (
	"fmt"
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Budget returns the twin of a host PodDisruptionBudget that has a selector, in a remote namespace.
// It has a whole number, as any other form needs the scale of the pods' controller, and a copy's has none.
func (r Rules) Budget(host *policyv1.PodDisruptionBudget, namespace string, minAvailable int32) Copy[*policyv1.PodDisruptionBudget] {
	source := marks.SourceOf(host)
	twin := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: r.Owner.BudgetName(source.NamespacedName), Namespace: namespace},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:                   r.In(namespace).copiesOf(withoutHostKeys(host.Spec.Selector), host.Namespace),
			MinAvailable:               new(intstr.FromInt32(minAvailable)),
			UnhealthyPodEvictionPolicy: host.Spec.UnhealthyPodEvictionPolicy,
		},
	}
	// The replicas elsewhere meet the budget, so the host would let an unhealthy pod go. A budget of 0 does not, unless it says so.
	if minAvailable == 0 {
		twin.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	r.Owner.Stamp(twin, marks.BudgetKind, source)
	var notes []string
	if key := hostKeyIn(host.Spec.Selector); key != "" {
		notes = append(notes, fmt.Sprintf("the label %s stays on the host, so its twin also guards the pods that only this label rules out", key))
	}
	return Copy[*policyv1.PodDisruptionBudget]{Object: twin.DeepCopy(), Notes: notes}
}

// withoutHostKeys returns a wider selector that asks nothing of the labels which copies lack.
func withoutHostKeys(selector *metav1.LabelSelector) *metav1.LabelSelector {
	wider := selector.DeepCopy()
	maps.DeleteFunc(wider.MatchLabels, func(key, _ string) bool { return isHostKey(key) })
	wider.MatchExpressions = slices.DeleteFunc(wider.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return isHostKey(r.Key) })
	return wider
}
