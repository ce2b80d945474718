package workload

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/references"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/metrics"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/translate/overlay"
)

const minWorkers, maxWorkers = 16, 128

// workers adds one for each request that fits on the way to the remote and back. More than that
// would only wait inside the API servers, where no status can pass them.
func workers(qps int, distance time.Duration) int {
	return min(minWorkers+int(float64(qps)*distance.Seconds()), maxWorkers)
}

// Options are what every kind's lifecycle works with.
type Options struct {
	Config     *config.Config
	Rules      func() translate.Rules
	Host       *cluster.Host
	Remote     *cluster.Remote
	Node       *node.Node
	Policy     *placement.Policy
	Anchors    *anchor.Anchors
	References *references.Controller
	Events     *events.Recorder
	Metrics    *metrics.Metrics
	// Adapter returns the rewrites, overlays and plugins in force.
	Adapter func() overlay.Adapter
	// IsHostService reports whether the host has a Service that will not be copied for a workload with these labels.
	IsHostService func(ctx context.Context, service types.NamespacedName, workload metav1.Object) bool
	// LeaseEnd returns a time before which no other replica can lead.
	LeaseEnd func() time.Time
}

var errLeaseEnded = errors.New("the leader's lease has ended")

// CheckLease guards what is deleted on the word of a cache. A leader that was frozen wakes with stale ones.
func (o Options) CheckLease() error {
	if time.Now().After(o.LeaseEnd()) {
		return errLeaseEnded
	}
	return nil
}

// kind is what differs between pods and custom resources. Methods that return an object and take no ctx are pure.
type kind[T cluster.Object] interface {
	outcome(T) kinds.Outcome
	inspect(copied T) copyFacts
	// ranOn returns the node that the host object's status came from, if any. It outlives an erased record.
	ranOn(host T) string
	// counts reports whether a host object is one of the node's workloads, and started whether the remote has taken it up.
	counts(host T) bool
	started(host T) bool
	// copyNames are the names that a copy could have.
	copyNames(marks.Source) []string

	// accept says whether to forward a host object that has no record. A fault is shown on it either way.
	accept(ctx context.Context, host T) (bool, error)
	translate(ctx context.Context, host T) (translate.Copy[T], error)
	// claim makes sure, where no gate will, that the host object is this node's and has no copy on record.
	claim(p *pass[T], record marks.Record) error
	// create makes the copy, or returns the one that an earlier attempt made.
	create(p *pass[T], copied T, anchor metav1.OwnerReference) (T, error)
	// alongWithRecord adds to the write that records the copy.
	alongWithRecord(host T, patch *recordPatch, record *marks.Record)
	start(p *pass[T]) error
	mirror(p *pass[T]) error
	// send carries the host's changes to the copy.
	send(p *pass[T]) error

	// needsStatus reports whether a fault stands in for the copy's first status, without which a controller may give up.
	needsStatus(host T, f *fault.Fault) bool
	sameStatus(a, b T) bool
	waiting(host T, f *fault.Fault) T
	// failed returns nil if the host object had better wait than fail.
	failed(host T, f *fault.Fault) T
	lose(p *pass[T], message string) error
	// outlives reports whether a copy may run on once its host object has ended.
	outlives() bool
	// isOver reports whether the copy has surely ended, and so needs its Secrets no more.
	isOver(host T) bool
	finish(p *pass[T]) error
}

// controller runs the lifecycle of one kind. Its keys are those of host objects.
type controller[T cluster.Object] struct {
	Options
	kind     kind[T]
	kindName string
	lifetime context.Context // of the watches that are started on demand

	host   cluster.HostAPI[T]
	remote cluster.RemoteAPI[T]
	hosts  *cluster.Cache[T]
	// copies are indexed by the key of their host object.
	copies *cluster.Cache[T]
	queue  queue.Queue[types.NamespacedName]
	memory *memory
	log    logrus.FieldLogger
}

// connect needs all fields above copies to be set. keep may trim a copy, and says whether it is one.
func (c *controller[T]) connect(keep func(T) bool) {
	c.queue, c.memory = queue.New(c.flowOf), newMemory()
	c.queue.Describe = c.describe
	c.copies = cluster.NewCache(cluster.CacheOptions[T]{
		Source: c.remote.Source, Labels: c.Rules().Owner.Labels(c.kindName).String(),
		Transform: func(copied T) bool {
			copied.SetManagedFields(nil)
			_, ours := c.sourceOf(copied)
			return ours && keep(copied)
		},
		Index: func(copied T) []string {
			source, _ := c.sourceOf(copied)
			return []string{source.String()}
		},
	})
	c.copies.OnChange(func(copied T, _ bool) {
		source, _ := c.sourceOf(copied)
		c.memory.copyChanged(source.NamespacedName, time.Now())
		c.queue.Add(source.NamespacedName)
	})
	c.hosts.OnChange(c.hostChanged)
	c.hosts.OnState(c.RequeueAll)
	c.copies.OnState(c.RequeueAll)
	c.Node.Health.OnChange(c.RequeueAll)
	c.Node.OnQuota(func() { c.wake(fault.QuotaFull, minWorkers) })
	c.Node.OnChange(func() { c.wake(fault.NodeUnschedulable, -1) })
	c.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) {
		if anchor.Lists(a, c.remote.Resource()) {
			c.watchRemote(a.Namespace)
		}
	})
}

// flowOf lets statuses and deletions pass the workloads that are yet to be forwarded.
func (c *controller[T]) flowOf(key types.NamespacedName) queue.Flow {
	var none T
	host := c.hosts.Get(key)
	if host == none || host.GetDeletionTimestamp() != nil || marks.RecordOf(host).HasCopy() {
		return queue.Flow{Namespace: key.Namespace}
	}
	created := c.copies.Count(key.String()) > 0
	return queue.Flow{Namespace: key.Namespace, New: !created, Retry: created}
}

func (c *controller[T]) sourceOf(copied T) (marks.Source, bool) {
	return c.Rules().Owner.Workload(copied, c.kindName)
}

func (c *controller[T]) watchRemote(namespace string) {
	if scope := c.Remote.Scope(namespace); slices.Contains(c.Remote.Scopes(), scope) {
		c.copies.Start(c.lifetime, scope)
	}
}

// hostChanged takes hold of references here, and not in a pass, so that all are held once the cache is filled.
func (c *controller[T]) hostChanged(host T, gone bool) {
	key := cluster.Key(host)
	if gone {
		c.memory.forget(host.GetUID())
	}
	switch record := c.recordOf(host, !gone); {
	case gone || c.kind.isOver(host):
		c.References.DropHolds(host.GetUID())
	case record.Node == c.Config.NodeName:
		c.References.Hold(marks.SourceOf(host), record.References, c.waker(key))
	case record.Node == "":
		c.memory.note(host.GetUID(), func(r *recollection) { r.seen = cmp.Or(r.seen, time.Now()) })
	}
	c.queue.Add(key)
}

func (c *controller[T]) waker(key types.NamespacedName) func() { return func() { c.queue.Add(key) } }

func (c *controller[T]) wake(reason fault.Reason, most int) {
	for _, key := range c.memory.waitingFor(reason, most) {
		c.queue.Add(key)
	}
}

// RequeueAll looks at every workload again, oldest first.
func (c *controller[T]) RequeueAll() {
	hosts := c.hosts.List()
	slices.SortFunc(hosts, func(a, b T) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
	for _, host := range hosts {
		c.queue.Add(cluster.Key(host))
	}
	for _, copied := range c.copies.List() {
		source, _ := c.sourceOf(copied)
		c.queue.Add(source.NamespacedName)
	}
}

func (c *controller[T]) run(ctx context.Context, log logrus.FieldLogger, reconcile func(context.Context, types.NamespacedName) error) {
	c.log = log
	c.hosts.Start(ctx, metav1.NamespaceAll)
	c.queue.RunUpTo(ctx, log, func() int { return workers(c.Config.Remote.QPS, c.Node.Health.MinRoundTrip()) }, reconcile)
}

// hostOf returns the host object whose recorded copy is the remote's object of that key and UID, or nil.
func (c *controller[T]) hostOf(key types.NamespacedName, uid types.UID) (host T) {
	var none T
	copied := c.copies.Get(key)
	if copied == none || copied.GetUID() != uid {
		return none
	}
	source, _ := c.sourceOf(copied)
	if host = c.hosts.Get(source.NamespacedName); host == none || host.GetUID() != source.UID || c.recordOf(host, false).Copy.UID != uid {
		return none
	}
	return host
}
