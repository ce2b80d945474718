package budgets

import (
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// The reasons of the events on a budget: the remote may evict more than it allows, or can evict none of its healthy pods.
const (
	notEnforced fault.Reason = "BudgetNotEnforced"
	closed      fault.Reason = "BudgetClosed"
)

// report says on a budget why its twin cannot be written, and returns err. Of an outage the node speaks.
func (c *Controller) report(budget *policyv1.PodDisruptionBudget, err error) error {
	f := fault.As(err)
	if f == nil || f.Reason == fault.RemoteError || f.Reason == fault.CacheBehind {
		return err
	}
	why := f.Message
	if f.Reason == fault.RemoteForbidden {
		why += "; let farnode get, list, watch, create, update and delete poddisruptionbudgets.policy there, as farnode doctor prints"
	}
	c.warnNotEnforced(budget, why)
	return err
}

func (c *Controller) warnNotEnforced(budget *policyv1.PodDisruptionBudget, why string) {
	c.options.Events.Warn(budget, notEnforced, fmt.Sprintf("it does not hold when a node of remote %q is drained: %s", c.options.Remote.Name, why))
}

// warnOfTrouble says on a budget why its twin, though it is there, does not do what the budget would.
func (c *Controller) warnOfTrouble(t task, twin *policyv1.PodDisruptionBudget, doubt error) {
	missed, rival := c.checkSelector(t, twin)
	lasted, wait := t.state.troubled.lasted(doubt != nil || missed != "" || rival != "", t.now)
	if c.recheck(t.key, wait); !lasted {
		return
	}
	remote := c.options.Remote.Name
	if doubt != nil {
		c.options.Events.Warn(t.budget, closed, fmt.Sprintf("remote %q may evict none of its healthy pods: %v", remote, doubt))
	}
	if rival != "" {
		c.options.Events.Warn(t.budget, closed, fmt.Sprintf("PodDisruptionBudget %s/%s on remote %q also covers its pods, "+
			"and Kubernetes evicts no pod that has two", t.key.Namespace, rival, remote))
	}
	if missed != "" {
		c.warnNotEnforced(t.budget, fmt.Sprintf("pod %s has other labels there, as when an overlay changes one, or a job's pods lack farnode's", missed))
	}
}

// checkSelector returns a covered pod that the twin does not select on the remote, and another budget there that selects one.
// Each is the first by name, so that the same trouble makes the same event.
func (c *Controller) checkSelector(t task, twin *policyv1.PodDisruptionBudget) (missed, rival string) {
	others := slices.DeleteFunc(c.remoteBudgets.Indexed(t.key.Namespace), func(other *policyv1.PodDisruptionBudget) bool {
		return other.Name == twin.Name || other.Spec.Selector == nil
	})
	for _, pod := range t.here {
		pair, found := c.options.Index.ByHost(cluster.Key(pod), pod.UID)
		if !found {
			continue
		}
		if !translate.Selects(twin.Spec.Selector, pair.Remote.Labels) {
			missed = first(missed, pod.Name)
			continue
		}
		for _, other := range others {
			if translate.Selects(other.Spec.Selector, pair.Remote.Labels) {
				rival = first(rival, other.Name)
			}
		}
	}
	return missed, rival
}

// first returns the first of two names, where "" is none.
func first(found, name string) string {
	if found == "" {
		return name
	}
	return min(found, name)
}
