package render

import (
	"cmp"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

var budgetKind = policyv1.SchemeGroupVersion.WithKind(marks.BudgetKind)

// budget prints a PodDisruptionBudget's twin as it would be if all its pods were on the node.
func (r *Renderer) budget(host *unstructured.Unstructured) error {
	r.workloads++
	host.SetNamespace(cmp.Or(host.GetNamespace(), r.Namespace))
	budget, err := merge.Strictly[policyv1.PodDisruptionBudget](host.Object)
	if err != nil {
		return fmt.Errorf("%s: %w", title(host), err)
	}
	if _, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err != nil {
		return fmt.Errorf("%s: spec.selector: %w", title(host), err)
	}
	if budget.Spec.Selector == nil {
		r.note(host, "it gets no twin, since it has no selector and so covers no pod")
		return nil
	}
	minAvailable, note := int32(1), "its twin's minAvailable is counted from the pods that run, so the 1 here only stands for a whole number"
	if given := budget.Spec.MinAvailable; given != nil && given.Type == intstr.Int {
		minAvailable, note = given.IntVal, "replicas on other nodes lower its twin's minAvailable; that is not shown"
	}
	rules := r.twinRules()
	twin := rules.Budget(budget, rules.Namespace(budget.Namespace), minAvailable)
	for _, note := range append(twin.Notes, note) {
		r.note(host, "%s", note)
	}
	twin.Object.SetGroupVersionKind(budgetKind)
	return r.printTwin(host, twin.Object)
}
