package marks

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// BudgetKind is the kind of the twin that a host PodDisruptionBudget has on the remote.
const BudgetKind = "PodDisruptionBudget"

// BudgetResource stands for those twins in an anchor. It has no group, since an entry with one is a custom resource.
const BudgetResource = "poddisruptionbudgets"

// BudgetName names the twin of a host PodDisruptionBudget.
func (o Owner) BudgetName(budget types.NamespacedName) string {
	return o.generated(budget.Name, BudgetKind, budget.Namespace, budget.Name)
}

// IsBudgetTwin reports whether this owner made a remote PodDisruptionBudget. A clone under another name is not one,
// and one that has lost its labels and annotations still is.
func (o Owner) IsBudgetTwin(remote metav1.Object) bool {
	if source, stamped := o.Source(remote, BudgetKind); stamped {
		return remote.GetName() == o.BudgetName(source.NamespacedName)
	}
	return IsGenerated(remote.GetName()) && o.IsAnchored(remote)
}
