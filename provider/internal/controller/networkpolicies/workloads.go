package networkpolicies

import (
	"cmp"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Ensure asks for the twins that a new copy needs, and reports whether they are there. With neither, they are on their way.
// It makes no request.
func (c *Controller) Ensure(d *kinds.Definition, host, copied metav1.Object) (inForce bool, problem error) {
	if c.options.Ignore {
		return true, nil
	}
	// A policy that farnode cannot see may be the one that confines this workload.
	if state := c.options.Policies.State(host.GetNamespace()); !state.Synced() {
		return false, unreadable(state.Err)
	}
	needed, err := c.neededBy(d, host, copied)
	if err != nil {
		return false, err
	}
	inForce = true
	for _, policy := range needed {
		key := twinKey{copied.GetNamespace(), cluster.Key(policy)}
		// This comes before the look at the cache, so that either retire sees it, or this sees that the twin is retired.
		state := c.updateState(key, keep)
		if c.isInForce(key, state, policy) {
			continue
		}
		inForce = false
		if state.problem.why == "" {
			c.queue.Add(key.namespace)
		} else if problem == nil {
			problem = c.options.Rules().PolicyFault(policy.Name, state.problem.why)
		}
	}
	// This comes last, as only a twin that is in force shows that the remote's policies have been listed.
	if err := c.checkRemotePolicies(needed, d, host, copied); err != nil {
		return false, err
	}
	return inForce, problem
}

// EnsureForResume is Ensure, but lets the job through if farnode may not read the host's policies, as with the role of an older release.
func (c *Controller) EnsureForResume(d *kinds.Definition, host, copied metav1.Object) (inForce bool, problem error) {
	if c.options.Ignore || apierrors.IsForbidden(c.options.Policies.State(host.GetNamespace()).Err) {
		return true, nil
	}
	return c.Ensure(d, host, copied)
}

func (c *Controller) checkRemotePolicies(needed []*networkingv1.NetworkPolicy, d *kinds.Definition, host, copied metav1.Object) error {
	if len(needed) == 0 {
		return nil
	}
	return c.options.Rules().CheckRemotePolicies(needed, c.remotePolicies.Indexed(copied.GetNamespace()), d, host, copied)
}

func (c *Controller) isInForce(key twinKey, state twinState, policy *networkingv1.NetworkPolicy) bool {
	existing := c.existing(key)
	if existing == nil || existing.UID == state.retired || !c.remotePolicies.State(key.namespace).Synced() {
		return false
	}
	context, known := c.contextOf(key.namespace)
	return known && isUpToDate(existing, c.options.Rules().NetworkPolicy(policy, context).Object)
}

// Check says why a policy does not hold for a copy that runs.
func (c *Controller) Check(d *kinds.Definition, host, copied metav1.Object) error {
	if c.options.Ignore {
		return nil
	}
	if err := c.options.Policies.State(host.GetNamespace()).Err; apierrors.IsForbidden(err) {
		return unreadable(err)
	}
	needed, err := c.neededBy(d, host, copied)
	for _, policy := range needed {
		if p := c.stateOf(twinKey{copied.GetNamespace(), cluster.Key(policy)}).problem; p.why != "" && !p.passing {
			return c.options.Rules().PolicyFault(policy.Name, p.why)
		}
	}
	return cmp.Or(err, c.checkRemotePolicies(needed, d, host, copied))
}

// neededBy returns, in the order of their names, the policies whose twins a workload needs, or else why no twin would do.
func (c *Controller) neededBy(d *kinds.Definition, host, copied metav1.Object) ([]*networkingv1.NetworkPolicy, error) {
	policies := c.options.Policies.Indexed(host.GetNamespace())
	if len(policies) == 0 {
		return nil, nil
	}
	slices.SortFunc(policies, func(a, b *networkingv1.NetworkPolicy) int { return cmp.Compare(a.Name, b.Name) })
	if err := c.options.Rules().CheckPolicies(policies, d, host, copied); err != nil {
		return nil, err
	}
	m := member{isJob: d != nil, labels: host.GetLabels()}
	return slices.DeleteFunc(policies, func(policy *networkingv1.NetworkPolicy) bool { return !needs(policy)(m) }), nil
}

// unreadable is nil while the first list has yet to end.
func unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fault.Wait(fault.NoNetworkPolicy, "farnode may not read the host's NetworkPolicies, so it cannot tell which apply; "+
			"farnode doctor prints the missing rules, and networkPolicies.ignore in farnode's config lets work run without them")
	default:
		return fault.Wait(fault.HostError, "farnode cannot read the host's NetworkPolicies: %v", err)
	}
}
