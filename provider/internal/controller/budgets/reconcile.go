package budgets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// errPending says that a cache is still being filled. The end of that brings the next reconcile.
var errPending = errors.New("a cache is being filled")

// A task is one reconcile of a twin.
type task struct {
	key   types.NamespacedName
	state *twinState
	// budget is nil if the host has none, and here holds the pods that it covers in the twin's namespace.
	budget *policyv1.PodDisruptionBudget
	here   []*corev1.Pod
	// twin is nil if there is none.
	twin *policyv1.PodDisruptionBudget
	now  time.Time
}

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	o := c.options
	if key.Name == "" {
		c.search(key)
		return nil
	}
	hostState := c.budgets.State(metav1.NamespaceAll)
	if hostState.Pending() || !o.HostPods.State(metav1.NamespaceAll).Listed {
		return nil
	}
	t := c.newTask(key)
	if _, followed := c.states.Load(key); !followed && len(t.here) == 0 {
		return nil
	}
	if err := cmp.Or(o.Health.Problem(), o.Lease.Check()); err != nil {
		return err
	}
	var remoteState cluster.State
	if t.state, remoteState = c.follow(key); remoteState.Pending() {
		return nil
	}
	if t.twin = c.remoteBudgets.Get(key); t.twin != nil {
		t.state.created = false
	}
	switch {
	case !hostState.Synced() && t.twin != nil:
		return o.Remote.Fault(c.close(ctx, t.twin), "updating", marks.BudgetResource, key.Namespace)
	case len(t.here) == 0:
		return c.retire(ctx, t)
	case remoteState.Err != nil:
		return c.report(t.budget, o.Remote.Fault(remoteState.Err, "watching", marks.BudgetResource, key.Namespace))
	default:
		return c.report(t.budget, c.keep(ctx, t))
	}
}

func (c *Controller) newTask(key types.NamespacedName) task {
	t := task{key: key, now: time.Now()}
	found := c.budgets.Indexed(twinIndex(key.Name))
	if len(found) == 0 {
		return t
	}
	t.budget = found[0]
	rules := c.options.Rules()
	// A user may have written a record, so the config decides which namespace it can mean.
	isElsewhere := func(pod *corev1.Pod) bool {
		return siteOf(pod).node != rules.Owner.Node || rules.NamespaceOf(pod) != key.Namespace
	}
	t.here = slices.DeleteFunc(selectedBy(t.budget, c.withLabelsOf(t.budget)), isElsewhere)
	return t
}

// withLabelsOf decodes only the node's pods that a budget's selector matches, which are mostly few of many.
func (c *Controller) withLabelsOf(budget *policyv1.PodDisruptionBudget) (pods []*corev1.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return nil
	}
	for _, pod := range c.options.HostPods.IndexedEntries(unfinishedIndex(budget.Namespace)) {
		if selector.Matches(labels.Set(pod.Meta().GetLabels())) {
			pods = append(pods, pod.Object())
		}
	}
	return pods
}

// search follows the twins that an earlier term left in a namespace, whose budgets may have gone.
func (c *Controller) search(key types.NamespacedName) {
	if !c.remoteBudgets.hold(key.Namespace, key).Listed {
		return
	}
	for _, remote := range c.remoteBudgets.Indexed(key.Namespace) {
		if c.options.Rules().Owner.IsBudgetTwin(remote) {
			c.follow(cluster.Key(remote))
			c.queue.Add(cluster.Key(remote))
		}
	}
	c.searched.Store(key.Namespace, true)
	c.remoteBudgets.release(key)
}

// keep brings the twin of a budget that covers pods here up to date.
func (c *Controller) keep(ctx context.Context, t task) error {
	t.state.unused = spell{}
	rules := c.options.Rules()
	if t.twin != nil && !rules.Owner.IsBudgetTwin(t.twin) {
		return fault.Wait(fault.NameTaken, "somebody else has made %s, which is the name of its twin", t.key)
	}
	minAvailable, doubt := c.decide(t)
	if errors.Is(doubt, errPending) {
		return nil
	}
	if doubt != nil {
		minAvailable = max(closedAt(t.twin), int32(len(t.here)))
	}
	if t.twin != nil {
		var wait time.Duration
		minAvailable, wait = t.state.gate.pass(minAvailableOf(t.twin), minAvailable, t.now)
		c.recheck(t.key, wait)
	}
	wanted := rules.Budget(t.budget, t.key.Namespace, minAvailable)
	if err := c.write(ctx, t, wanted.Object); err != nil {
		return err
	}
	for _, note := range wanted.Notes {
		c.options.Events.Note(t.budget, "Translated", fmt.Sprintf("on remote %q: %s", c.options.Remote.Name, note))
	}
	c.warnOfTrouble(t, wanted.Object, doubt)
	return nil
}

// decide returns the minAvailable that the twin should have now, or why that cannot be known.
func (c *Controller) decide(t task) (int32, error) {
	if state := c.replicas.hold(t.budget.Namespace, t.key); !state.Synced() {
		return 0, unreadable("pods", state)
	}
	replicas := replicasOf(t.budget, c.replicas.Indexed(t.budget.Namespace))
	desired, err := desiredHealthy(t.budget, replicas)
	if err != nil {
		return 0, err
	}
	self := site{c.options.Rules().Owner.Node, t.key.Namespace}
	// Nodes that may be listed and not watched are listed every few seconds, which will do.
	if hasHealthyElsewhere(replicas, self) {
		if state := c.nodes.hold(metav1.NamespaceAll, t.key); !state.Listed {
			return 0, unreadable("nodes", state)
		}
	}
	node := func(name string) *corev1.Node { return c.nodes.Get(types.NamespacedName{Name: name}) }
	// The members take turns by the host's clock, which is the only one that they share.
	hostNow := c.options.Host.Now()
	census, changesIn := surveyor{self: self, node: node, now: hostNow}.count(replicas, desired)
	c.recheck(t.key, changesIn)
	turn, left := turnAt(hostNow, t.budget.UID)
	if census.takesTurns() {
		c.recheck(t.key, left)
	}
	var counted int32
	if t.twin != nil {
		counted = t.twin.Status.CurrentHealthy
	}
	return census.minAvailable(self, turn, counted), nil
}

func unreadable(resource string, state cluster.State) error {
	if state.Pending() {
		return errPending
	}
	return fmt.Errorf("farnode cannot read the host's %s: %w", resource, state.Err)
}

// retire deletes a twin that guards nothing. While its budget is there it waits a moment, as for a shadow that is made again.
func (c *Controller) retire(ctx context.Context, t task) (err error) {
	remote := c.options.Remote
	if t.twin == nil && t.state.created {
		if t.twin, err = remote.Budgets().Live(ctx, t.key.Namespace, t.key.Name); err != nil {
			return remote.Fault(err, "reading", marks.BudgetResource, t.key.Namespace)
		}
	}
	if t.twin != nil && c.options.Rules().Owner.IsBudgetTwin(t.twin) {
		if over, wait := t.state.unused.lasted(true, t.now); !over && t.budget != nil {
			c.recheck(t.key, wait)
			return nil
		}
		if err := remote.Budgets().Delete(ctx, t.twin, nil); err != nil {
			return remote.Fault(err, "deleting", marks.BudgetResource, t.key.Namespace)
		}
		c.remoteBudgets.Forget(t.twin)
	}
	c.forget(t.key)
	return nil
}
