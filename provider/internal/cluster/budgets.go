package cluster

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Budgets returns the host's PodDisruptionBudgets.
func (h *Host) Budgets() Source {
	source := h.budgets().Source
	source.isOptional = true
	return source
}

// Budgets returns the remote's PodDisruptionBudgets.
func (r *Remote) Budgets() RemoteAPI[*policyv1.PodDisruptionBudget] {
	return RemoteAPI[*policyv1.PodDisruptionBudget]{r.budgets()}
}

func (c *Clients) budgets() api[*policyv1.PodDisruptionBudget] {
	budgets := c.Core.PolicyV1().PodDisruptionBudgets
	source := c.source(policyv1.SchemeGroupVersion.WithResource(marks.BudgetResource), func(namespace string) cache.ListerWatcherWithContext {
		return listWatch(budgets(namespace))
	})
	in := func(namespace string) resource[*policyv1.PodDisruptionBudget] { return budgets(namespace) }
	return api[*policyv1.PodDisruptionBudget]{Source: source, clients: c, in: in}
}
