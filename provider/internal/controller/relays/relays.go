// Package relays keeps the relay pods on the remote, and tells the gateway which of them to keep a tunnel to.
package relays

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
)

const (
	workers = 2
	// SettleTime is how long the remote's nodes are given to learn of a new endpoint or Service.
	// farnode has no right to see that they have.
	SettleTime = 2 * time.Second
)

// Options configure a Controller.
type Options struct {
	Config *config.Config
	Owner  marks.Owner
	// Image returns the image of the relays.
	Image   func(context.Context) (string, error)
	Lease   guard.Lease
	Remote  *cluster.Remote
	Health  *node.Health
	Anchors *anchor.Anchors
	Gateway *gateway.Gateway
}

// Controller keeps the relays of one node. Its keys are remote namespaces.
type Controller struct {
	options Options
	// pods are indexed by namespace.
	pods     *cluster.Cache[*corev1.Pod]
	queue    queue.Queue[string]
	onChange []func()
	// creations keeps a relay that fails at once, again and again, from becoming a storm of requests.
	creations *lru.Cache
	// unwatched holds the keys of relays that left the watch with no sign of a deletion.
	unwatched sync.Map

	mu       sync.Mutex
	statuses map[string]status
}

// New returns a Controller whose subscriptions last until ctx ends.
func New(ctx context.Context, o Options) *Controller {
	c := &Controller{
		options: o, statuses: map[string]status{}, creations: lru.New(0),
		queue: queue.New(func(namespace string) queue.Flow { return queue.Flow{Namespace: namespace} }),
	}
	c.pods = cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: o.Remote.Pods().Source, Labels: o.Owner.Labels(marks.RelayKind).String(),
		Transform: func(pod *corev1.Pod) bool {
			if hasForeignImage(pod) {
				// It then counts as out of date, and is replaced.
				delete(pod.Annotations, marks.RelaySpecAnnotation)
			}
			pod.ManagedFields = nil
			return o.Owner.IsRelay(pod)
		},
		Index: func(pod *corev1.Pod) []string { return []string{pod.Namespace} },
	})
	c.pods.OnChange(func(pod *corev1.Pod, gone bool) {
		if gone && pod.DeletionTimestamp == nil {
			c.unwatched.Store(cluster.Key(pod), true)
		}
		c.queue.Add(pod.Namespace)
	})
	o.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) { c.queue.Add(a.Namespace) })
	o.Gateway.OnTunnelChange(ctx, c.queue.Add)
	c.pods.OnState(c.requeueAll)
	o.Anchors.OnState(c.requeueAll)
	o.Health.OnChange(c.requeueAll)
	return c
}

// OnChange adds a function that hears when CheckReady, CheckRoom or Problem may have a new answer. Call it before Run.
func (c *Controller) OnChange(f func()) { c.onChange = append(c.onChange, f) }

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	for _, scope := range c.options.Remote.Scopes() {
		c.pods.Start(ctx, scope)
	}
	c.queue.Run(ctx, log, workers, c.reconcile)
}

// Depth returns how many namespaces wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

func (c *Controller) requeueAll() {
	for _, namespace := range slices.Concat(InUse(c.options.Remote, c.options.Anchors), c.options.Gateway.Namespaces()) {
		c.queue.Add(namespace)
	}
}

// InUse returns the remote namespaces that the config names, and those that a workload has been sent to.
func InUse(remote *cluster.Remote, anchors *anchor.Anchors) []string {
	namespaces := sets.New(remote.Scopes()...).Delete(metav1.NamespaceAll)
	for _, a := range anchors.List() {
		namespaces.Insert(a.Namespace)
	}
	return namespaces.UnsortedList()
}

// IsInUse is InUse for one namespace.
func IsInUse(remote *cluster.Remote, anchors *anchor.Anchors, namespace string) bool {
	return slices.Contains(remote.Scopes(), namespace) || anchors.ForNamespace(namespace) != nil
}

// CheckReady returns a fault unless a new pod in a remote namespace would find a relay.
func (c *Controller) CheckReady(namespace string) error {
	return c.statusOf(namespace).checkReady(c.options.Remote.Name, namespace, time.Now())
}

// CheckRoom returns a fault while a remote namespace lacks a relay, so that no new workload takes its room in a quota.
func (c *Controller) CheckRoom(namespace string) error {
	return c.statusOf(namespace).checkRoom(namespace, c.pods.Indexed(namespace), time.Now())
}

// Problem says which remote namespace has no relay that works, and why. It is empty if there is none.
func (c *Controller) Problem() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, namespace := range slices.Sorted(maps.Keys(c.statuses)) {
		if s := c.statuses[namespace]; s.wanted > 0 && s.working == 0 {
			return s.checkReady(c.options.Remote.Name, namespace, time.Now()).Error()
		}
	}
	return ""
}

// Known reports whether Problem rests on a look at every namespace that the config names.
func (c *Controller) Known() bool {
	return !slices.ContainsFunc(c.options.Remote.Scopes(), func(scope string) bool {
		if scope == metav1.NamespaceAll {
			return c.pods.State(scope).Pending()
		}
		return !c.statusOf(scope).known
	})
}

// CountByState counts the relays that are wanted, as ready or missing.
func (c *Controller) CountByState() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[string]int{"ready": 0, "missing": 0}
	for _, s := range c.statuses {
		counts["ready"] += min(s.working, s.wanted)
		counts["missing"] += max(0, s.wanted-s.working)
	}
	return counts
}

func (c *Controller) statusOf(namespace string) status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.statuses[namespace]
}

func (c *Controller) publish(namespace string, next status) {
	c.mu.Lock()
	old := c.statuses[namespace]
	next = next.after(old, time.Now())
	c.statuses[namespace] = next
	c.mu.Unlock()
	if left := time.Until(next.fullSince.Add(roomTimeout)); left > 0 {
		c.queue.AddAfter(namespace, left)
	}
	if next == old {
		return
	}
	c.notify()
	if left := time.Until(next.settled); left > 0 {
		time.AfterFunc(left, c.notify)
	}
}

func (c *Controller) notify() {
	for _, f := range c.onChange {
		f()
	}
}
