package budgets

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	workers = 4
	// batchDelay lets a burst of changes cost one reconcile.
	batchDelay = 100 * time.Millisecond
)

// Options configure a Controller.
type Options struct {
	Rules   func() translate.Rules
	Lease   guard.Lease
	Host    *cluster.Host
	Remote  *cluster.Remote
	Health  *node.Health
	Anchors *anchor.Anchors
	Events  *events.Recorder
	// HostPods are the host's pods on the node, indexed by IndexKeys.
	HostPods *cluster.Cache[*corev1.Pod]
	Index    *podindex.Index
}

// Controller keeps the twins of one node. Its keys are theirs. A key with no name asks which twins an earlier term left in a namespace.
type Controller struct {
	options Options
	// budgets are the host's, indexed by namespace and by twinIndex.
	budgets *cluster.Cache[*policyv1.PodDisruptionBudget]
	// remoteBudgets are the twins and the remote's own, and replicas the host's pods on any node. Both are indexed by namespace.
	remoteBudgets *onDemand[*policyv1.PodDisruptionBudget]
	replicas      *onDemand[*corev1.Pod]
	nodes         *onDemand[*corev1.Node]
	queue         queue.Queue[types.NamespacedName]

	// states holds a *twinState for each key that is being followed. Only the worker that has the key reads or changes that.
	states sync.Map
	// searched holds the remote namespaces whose twins have all been found.
	searched sync.Map
}

// twinState is what the controller remembers of a twin.
type twinState struct {
	gate gate
	// unused is the budget covering no pod here, and troubled its having something to warn of.
	unused, troubled spell
	// created says that there may be a twin which the cache does not show yet.
	created bool
}

// IndexKeys are what the Controller needs the cache of the node's pods to index a pod by.
func IndexKeys(pod *corev1.Pod) []string {
	if kinds.PodOutcome(pod) != kinds.Unfinished {
		return nil
	}
	return []string{unfinishedIndex(pod.Namespace)}
}

func unfinishedIndex(hostNamespace string) string { return "unfinished:" + hostNamespace }

func twinIndex(name string) string { return "twin:" + name }

func byNamespace[T cluster.Object](object T) []string { return []string{object.GetNamespace()} }

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, o Options) *Controller {
	owner := o.Rules().Owner
	c := &Controller{
		options: o, queue: queue.New(queue.ByNamespace),
		budgets: cluster.NewCache(cluster.CacheOptions[*policyv1.PodDisruptionBudget]{
			Source: o.Host.Budgets(),
			Index: func(budget *policyv1.PodDisruptionBudget) []string {
				return []string{budget.Namespace, twinIndex(owner.BudgetName(cluster.Key(budget)))}
			},
		}),
		remoteBudgets: newOnDemand(ctx, cluster.CacheOptions[*policyv1.PodDisruptionBudget]{
			Source: o.Remote.Budgets().Source, Index: byNamespace[*policyv1.PodDisruptionBudget],
		}),
		replicas: newOnDemand(ctx, cluster.CacheOptions[*corev1.Pod]{Source: o.Host.Pods().Source, Transform: trimPod, Index: byNamespace[*corev1.Pod]}),
		nodes:    newOnDemand(ctx, cluster.CacheOptions[*corev1.Node]{Source: o.Host.CoreSource("nodes"), Transform: trimNode}),
	}
	c.subscribe(ctx)
	return c
}

func (c *Controller) subscribe(ctx context.Context) {
	o := c.options
	podChanged := func(pod *corev1.Pod, _ bool) { c.requeueBudgetsIn(pod.Namespace) }
	o.HostPods.OnChange(podChanged)
	c.replicas.OnChange(podChanged)
	o.Index.OnChange(ctx, func(host types.NamespacedName) { c.requeueBudgetsIn(host.Namespace) })
	c.budgets.OnChange(func(budget *policyv1.PodDisruptionBudget, _ bool) { c.requeueBudget(budget) })
	c.nodes.OnChange(func(*corev1.Node, bool) { c.requeueFollowed() })
	c.remoteBudgets.OnChange(func(remote *policyv1.PodDisruptionBudget, gone bool) {
		if _, followed := c.states.Load(cluster.Key(remote)); !followed && !gone && o.Rules().Owner.IsBudgetTwin(remote) {
			c.searchAgain(remote.Namespace)
		}
		if marks.IsGenerated(remote.Name) {
			c.queue.AddAfter(cluster.Key(remote), batchDelay)
		} else {
			c.requeueFollowed()
		}
	})
	o.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) { c.searchAgain(a.Namespace) })
	for _, onState := range []func(func()){
		o.HostPods.OnState, c.replicas.OnState, c.budgets.OnState, c.nodes.OnState, c.remoteBudgets.OnState, o.Health.OnChange,
	} {
		onState(c.requeueAll)
	}
}

// Run works until ctx ends, and then closes the twins.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.budgets.Start(ctx, metav1.NamespaceAll)
	c.queue.Run(ctx, log, workers, c.reconcile)
	c.closeAll(context.WithoutCancel(ctx), log)
}

// Depth returns how many twins wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// searchAgain finds the twins that a restore of the remote has brought back. The anchors are listed again after any.
func (c *Controller) searchAgain(namespace string) {
	c.searched.Delete(namespace)
	c.requeueAll()
}

func (c *Controller) requeueAll() {
	for _, a := range c.options.Anchors.List() {
		if _, searched := c.searched.Load(a.Namespace); !searched && anchor.Lists(a, marks.BudgetResource) {
			c.queue.Add(types.NamespacedName{Namespace: a.Namespace})
		}
	}
	for _, budget := range c.budgets.List() {
		c.requeueBudget(budget)
	}
	c.requeueFollowed()
}

func (c *Controller) requeueFollowed() {
	for key := range c.states.Range {
		c.queue.AddAfter(key.(types.NamespacedName), batchDelay)
	}
}

func (c *Controller) requeueBudgetsIn(hostNamespace string) {
	for _, budget := range c.budgets.Indexed(hostNamespace) {
		c.requeueBudget(budget)
	}
}

// requeueBudget queues each twin that a budget could have: where new work goes, and where an earlier config sent some.
func (c *Controller) requeueBudget(budget *policyv1.PodDisruptionBudget) {
	rules := c.options.Rules()
	name := rules.Owner.BudgetName(cluster.Key(budget))
	c.queue.AddAfter(types.NamespacedName{Namespace: rules.Namespace(budget.Namespace), Name: name}, batchDelay)
	for _, former := range rules.Former {
		if former.Takes(budget.Namespace) {
			c.queue.AddAfter(types.NamespacedName{Namespace: former.Name, Name: name}, batchDelay)
		}
	}
}

// follow watches a twin's namespace until forget.
func (c *Controller) follow(key types.NamespacedName) (*twinState, cluster.State) {
	state, _ := c.states.LoadOrStore(key, &twinState{})
	return state.(*twinState), c.remoteBudgets.hold(key.Namespace, key)
}

func (c *Controller) forget(key types.NamespacedName) {
	c.states.Delete(key)
	c.remoteBudgets.release(key)
	c.replicas.release(key)
	c.nodes.release(key)
}

func (c *Controller) recheck(key types.NamespacedName, after time.Duration) {
	if after > 0 {
		c.queue.AddAfter(key, after)
	}
}
