package networkpolicies

import (
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// keepTime is how long a twin stays for a workload that has asked for it and is not on record yet.
// It is longer than the backoff of a workload that waits.
const keepTime = 20 * time.Second

// twinKey names the twin of a host policy in one remote namespace.
type twinKey struct {
	namespace string
	policy    types.NamespacedName
}

// twinState is what the controller remembers of a twin.
type twinState struct {
	keepUntil time.Time
	// retired is the twin that is being deleted, which the cache may still show.
	retired types.UID
	problem problem
}

// problem is why a twin cannot be brought up to date.
type problem struct {
	why string
	// passing says that it may be the start of an outage, of which the node speaks for the work that runs.
	passing bool
}

func (s twinState) isKept() bool { return time.Now().Before(s.keepUntil) }

func keep(s *twinState) { s.keepUntil = time.Now().Add(keepTime) }

func (c *Controller) stateOf(key twinKey) twinState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.twins[key]
}

// updateState returns the new state. One that holds nothing is forgotten.
func (c *Controller) updateState(key twinKey, change func(*twinState)) twinState {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.twins[key]
	change(&state)
	if c.twins[key] = state; state == (twinState{}) {
		delete(c.twins, key)
	}
	return state
}

// forgetRetired is for a twin that has gone. A restore of the remote may bring it back under the same UID.
func (c *Controller) forgetRetired(key twinKey, gone types.UID) {
	c.updateState(key, func(s *twinState) {
		if s.retired == gone {
			s.retired = ""
		}
	})
}

// forgetEmpty has a namespace that had no twin left looked at once more. Its anchor is listed again after any restore.
func (c *Controller) forgetEmpty(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.watched[namespace] {
		delete(c.watched, namespace)
	}
}

func (c *Controller) setProblem(key twinKey, now problem) {
	var was problem
	c.updateState(key, func(s *twinState) { was, s.problem = s.problem, now })
	// The remote's words may differ at each attempt, and the workloads that wait try again by themselves.
	if (was.why == "") != (now.why == "") || was.passing != now.passing {
		c.changes.Notify(key.policy.Namespace)
	}
}

// keyOf is false for a remote policy that is not one of this node's twins, such as a clone that somebody made of one.
func (c *Controller) keyOf(remote *networkingv1.NetworkPolicy) (twinKey, bool) {
	owner := c.options.Rules().Owner
	source, stamped := owner.Source(remote, marks.NetworkPolicyKind)
	return twinKey{remote.Namespace, source.NamespacedName}, stamped && remote.Name == owner.NetworkPolicyName(source.NamespacedName)
}

// existing goes by the name alone, so that a twin whose marks were taken off gets them back.
func (c *Controller) existing(key twinKey) *networkingv1.NetworkPolicy {
	return c.remotePolicies.Get(types.NamespacedName{Namespace: key.namespace, Name: c.options.Rules().Owner.NetworkPolicyName(key.policy)})
}

// contextOf is false while a twin that was worked out now could lack a peer, and so cut the connections of work that runs.
func (c *Controller) contextOf(namespace string) (translate.PolicyContext, bool) {
	context := translate.PolicyContext{
		Namespace: namespace, Work: c.work.placements(), RemotePolicies: c.remotePolicies.Indexed(namespace),
		NamespaceLabels: func(name string) (labels.Set, bool) {
			if found := c.hostNamespaces.Get(types.NamespacedName{Name: name}); found != nil {
				return found.Labels, true
			}
			return nil, false
		},
	}
	routesKnown, apiKnown := true, true
	if c.options.Relays != nil {
		context.Routes, routesKnown = c.options.Relays.RelayRoutes(namespace)
		context.HostAPI, apiKnown = c.options.Relays.HostAPIRoute(namespace)
	}
	return context, routesKnown && apiKnown && c.hostNamespaces.State("").Listed
}

// isUpToDate lets others add labels and annotations of their own.
func isUpToDate(existing, wanted *networkingv1.NetworkPolicy) bool {
	lacks := func(have, want labels.Set) bool { return !labels.Equals(have, labels.Merge(have, want)) }
	marked := !lacks(existing.Labels, wanted.Labels) && !lacks(existing.Annotations, wanted.Annotations)
	return marked && equality.Semantic.DeepEqual(existing.Spec, wanted.Spec)
}
