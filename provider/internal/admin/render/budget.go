package render

import (
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/provider/internal/marks"
)

var budgetKind = policyv1.SchemeGroupVersion.WithKind(marks.BudgetKind)

// budget prints a PodDisruptionBudget's twin as it would be if all its pods were on the node.
func (r *Renderer) budget(host *unstructured.Unstructured) error {
	budget, err := readTwinSource[policyv1.PodDisruptionBudget](r, host)
	if err != nil {
		return err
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
