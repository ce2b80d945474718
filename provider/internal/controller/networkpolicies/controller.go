// Package networkpolicies keeps the host's NetworkPolicies in force for the pods that run on the remote.
//
// Each policy that selects some work has a twin in the remote namespace of that work. A twin has no owner, so that
// nothing else takes it away from pods that run. A remote namespace is watched only while it has or needs a twin.
package networkpolicies

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	workers = 2
	// batchDelay lets a burst of changes to workloads or namespaces cost one reconcile.
	batchDelay = 100 * time.Millisecond
	// EgressKey indexes the host's policies that isolate some pod's egress.
	EgressKey = "/egress"
)

// NewHostCache returns a cache of the host's policies, indexed by namespace and by EgressKey. Each reader starts it.
func NewHostCache(host *cluster.Host) *cluster.Cache[*networkingv1.NetworkPolicy] {
	return cluster.NewCache(cluster.CacheOptions[*networkingv1.NetworkPolicy]{
		Source: host.NetworkPolicies(),
		Index: func(p *networkingv1.NetworkPolicy) []string {
			if slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
				return []string{p.Namespace, EgressKey}
			}
			return []string{p.Namespace}
		},
	})
}

// Relays says which ports of a remote namespace's relays lead to which of the host's Services.
type Relays interface {
	RelayRoutes(namespace string) (routes []translate.RelayRoute, known bool)
	HostAPIRoute(namespace string) (route *translate.HostAPIRoute, known bool)
	OnRelayRoutes(func())
}

// Options configure a Controller.
type Options struct {
	Rules   func() translate.Rules
	Lease   guard.Lease
	Host    *cluster.Host
	Remote  *cluster.Remote
	Health  *node.Health
	Anchors *anchor.Anchors
	Events  *events.Recorder
	// Ignore is networkPolicies.ignore. The controller then only removes the twins of an earlier config.
	Ignore bool
	// Policies is from NewHostCache.
	Policies *cluster.Cache[*networkingv1.NetworkPolicy]
	// HostPods and Jobs hold the node's work.
	HostPods *cluster.Cache[*corev1.Pod]
	Jobs     []workload.HostResources
	// Relays is nil with the network off.
	Relays Relays
}

// Controller keeps the twins of one node. Its keys are remote namespaces.
type Controller struct {
	options  Options
	lifetime context.Context // The watches that are started on demand end with it.
	// remotePolicies are the twins and the remote's own policies, indexed by namespace.
	remotePolicies *cluster.Cache[*networkingv1.NetworkPolicy]
	hostNamespaces *cluster.Cache[*metav1.PartialObjectMetadata]
	work           *work
	queue          queue.Queue[string]
	changes        cluster.Notifier[string]

	// mu guards the two maps.
	mu    sync.Mutex
	twins map[twinKey]twinState
	// watched is false for a remote namespace that was found to have no twin left, and lacks one that was never looked at.
	watched map[string]bool
}

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, o Options) *Controller {
	c := &Controller{
		options: o, lifetime: ctx, work: newWork(), twins: map[twinKey]twinState{}, watched: map[string]bool{},
		queue: queue.New(func(namespace string) queue.Flow { return queue.Flow{Namespace: namespace} }),
		remotePolicies: cluster.NewCache(cluster.CacheOptions[*networkingv1.NetworkPolicy]{
			Source: o.Remote.NetworkPolicies().Source,
			Index:  func(p *networkingv1.NetworkPolicy) []string { return []string{p.Namespace} },
		}),
		hostNamespaces: cluster.NewCache(cluster.CacheOptions[*metav1.PartialObjectMetadata]{
			Source: o.Host.MetadataSource("namespaces"),
			Transform: func(namespace *metav1.PartialObjectMetadata) bool {
				namespace.ManagedFields, namespace.Annotations = nil, nil
				return true
			},
		}),
	}
	c.subscribeToRemote()
	if !o.Ignore {
		c.subscribeToHost()
	}
	return c
}

func (c *Controller) subscribeToRemote() {
	o := c.options
	c.remotePolicies.OnChange(func(p *networkingv1.NetworkPolicy, gone bool) {
		c.queue.Add(p.Namespace)
		if key, isTwin := c.keyOf(p); isTwin {
			if gone {
				c.forgetRetired(key, p.UID)
			}
			c.changes.Notify(key.policy.Namespace)
			return
		}
		// A policy of the remote's own may open what the host's close.
		for _, at := range c.work.placements() {
			if at.Remote == p.Namespace {
				c.changes.Notify(at.Host)
			}
		}
	})
	o.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) {
		c.forgetEmpty(a.Namespace)
		c.queue.Add(a.Namespace)
	})
	c.remotePolicies.OnState(c.requeueAll)
	o.Health.OnChange(c.requeueAll)
	if o.Relays != nil {
		o.Relays.OnRelayRoutes(c.requeueAll)
	}
}

func (c *Controller) subscribeToHost() {
	o := c.options
	o.Policies.OnChange(func(p *networkingv1.NetworkPolicy, _ bool) {
		// The end of the first list speaks for all that it brought.
		if o.Policies.State(p.Namespace).Listed {
			c.requeueAll()
			c.changes.Notify(p.Namespace)
		}
	})
	o.Policies.OnState(func() {
		c.requeueAll()
		c.changes.Notify(metav1.NamespaceAll)
	})
	c.hostNamespaces.OnChange(func(*metav1.PartialObjectMetadata, bool) { c.requeueWatched() })
	c.hostNamespaces.OnState(c.requeueAll)
	o.HostPods.OnChange(func(pod *corev1.Pod, gone bool) {
		c.track(pod, member{labels: pod.Labels}, gone || kinds.PodOutcome(pod) != kinds.Unfinished)
	})
	o.HostPods.OnState(c.requeueAll)
	for _, jobs := range o.Jobs {
		// A job's pods can outlive its end, as a RayJob's cluster does.
		jobs.Cache.OnChange(func(job *unstructured.Unstructured, gone bool) {
			neverRan := !marks.RecordOf(job).MayRun() && jobs.Definition.Outcome(job) != kinds.Unfinished
			c.track(job, jobMember(jobs.Definition, job), gone || neverRan)
		})
		jobs.Cache.OnState(c.requeueAll)
	}
}

// track follows a host workload from when its record says where it goes until it is over.
func (c *Controller) track(host metav1.Object, m member, over bool) {
	var at translate.Placement
	if rules, record := c.options.Rules(), marks.RecordOf(host); record.Node == rules.Owner.Node && !over {
		at = translate.Placement{Host: host.GetNamespace(), Remote: rules.NamespaceFor(host.GetNamespace(), record.RemoteNamespace())}
	}
	changed, placementsChanged := c.work.set(host.GetUID(), at, m)
	if placementsChanged {
		c.requeueWatched()
	}
	if c.options.Policies.Count(host.GetNamespace()) > 0 {
		for _, placement := range changed {
			c.queue.AddAfter(placement.Remote, batchDelay)
		}
	}
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	if !c.options.Ignore {
		c.options.Policies.Start(ctx, metav1.NamespaceAll)
	}
	c.queue.Run(ctx, log, workers, c.reconcile)
}

// Depth returns how many namespaces wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// OnChange adds a function that hears of a host namespace, or of all, for which Ensure and Check may have a new answer.
func (c *Controller) OnChange(f func(hostNamespace string)) { c.changes.Subscribe(c.lifetime, f) }

func (c *Controller) requeueAll() {
	for _, a := range c.options.Anchors.List() {
		c.queue.Add(a.Namespace)
	}
	for _, placement := range c.work.placements() {
		c.queue.Add(placement.Remote)
	}
	c.requeueWatched()
}

func (c *Controller) requeueWatched() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for namespace, watched := range c.watched {
		if watched {
			c.queue.AddAfter(namespace, batchDelay)
		}
	}
}
