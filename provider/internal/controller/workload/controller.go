package workload

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/references"
	"github.com/farnode/farnode/provider/internal/controller/services"
	"github.com/farnode/farnode/provider/internal/controller/volumes"
	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/metrics"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/translate/overlay"
)

const minWorkers, maxWorkers = 16, 128

// workers adds one for each request that fits on the way to the remote and back. More than that
// would only wait inside the API servers, where no status can pass them.
func workers(qps int, roundTrip time.Duration) int {
	return min(minWorkers+int(float64(qps)*roundTrip.Seconds()), maxWorkers)
}

// Options are what the lifecycle of any kind needs.
type Options struct {
	Config *config.Config
	// Rules and Adapter return what is in force now, since a reload can change them within a term.
	Rules   func() translate.Rules
	Adapter func() overlay.Adapter
	Policy  *placement.Policy
	Lease   guard.Lease

	Host       *cluster.Host
	Remote     *cluster.Remote
	Node       *node.Node
	Health     *node.Health
	Anchors    *anchor.Anchors
	References *references.Controller
	Events     *events.Recorder
	Metrics    *metrics.Metrics
	Services   *services.Controller
	Waitlist   *waitlist.Waitlist
	HostQuota  HostQuota
	// NodePods are the host's pods on the node, of which a job's shadows are read.
	NodePods *cluster.Cache[*corev1.Pod]
	// FoundWorkIn is told of a remote namespace that holds a copy, though the term began with no word of it.
	FoundWorkIn func(marks.NamespaceInUse)
	// Network is nil with the network off.
	Network         Network
	NetworkPolicies NetworkPolicies
	// Volumes is nil without volumes.provision.
	Volumes *volumes.Controller
}

// controller runs the lifecycle of one kind. Its keys are those of host objects.
type controller[T cluster.Object] struct {
	Options
	kind     kind[T]
	lifetime context.Context // The watches that are started on demand end with it.
	log      logrus.FieldLogger

	hostAPI   cluster.HostAPI[T]
	remoteAPI cluster.RemoteAPI[T]
	hosts     *cluster.Cache[T]
	// copies are indexed by the key of their host object.
	copies   *cluster.Cache[T]
	queue    queue.Queue[types.NamespacedName]
	memory   *memory
	statuses *statusGate
	// hostTracer follows the owners of the host's pods.
	hostTracer *lineage.Tracer
	// findClaimed is told of a host object that wants its copy, and that the cache does not show.
	findClaimed func(types.NamespacedName)
}

// storage is where the objects of a kind are.
type storage[T cluster.Object] struct {
	hostAPI   cluster.HostAPI[T]
	remoteAPI cluster.RemoteAPI[T]
	hosts     *cluster.Cache[T]
	// trimCopy and packCopy may be nil.
	trimCopy func(T)
	packCopy func(T) cluster.Content[T]
}

func newController[T cluster.Object](ctx context.Context, options Options, k kind[T], s storage[T]) *controller[T] {
	c := &controller[T]{
		Options: options, kind: k, lifetime: ctx,
		hostAPI: s.hostAPI, remoteAPI: s.remoteAPI, hosts: s.hosts, memory: newMemory(), statuses: newStatusGate(), hostTracer: lineage.NewTracer(options.Host.Metadata),
	}
	c.findClaimed = func(types.NamespacedName) {}
	c.queue = queue.New(c.flowOf)
	c.queue.Describe = c.describe
	c.copies = cluster.NewCache(cluster.CacheOptions[T]{
		Source: s.remoteAPI.Source, Labels: c.Rules().Owner.Labels(k.name).String(), Pack: s.packCopy,
		Transform: func(copied T) bool {
			if !c.hasAllMarks(copied) || k.reader.IsOperators(copied) {
				return false
			}
			// Only these say when its status was written, which tells whether it ended before it was deleted.
			var managed []metav1.ManagedFieldsEntry
			if copied.GetDeletionTimestamp() != nil {
				managed = copied.GetManagedFields()
			}
			if s.trimCopy != nil {
				s.trimCopy(copied)
			}
			copied.SetManagedFields(managed)
			return true
		},
		Index: func(copied T) []string { return []string{c.hostKeyOf(copied).String()} },
	})
	c.subscribe()
	return c
}

// subscribe lists all that can end a wait.
func (c *controller[T]) subscribe() {
	c.copies.OnChange(c.copyChanged)
	c.hosts.OnChange(c.hostChanged)
	c.hosts.OnState(c.requeueAll)
	c.copies.OnState(c.requeueAll)
	c.Health.OnChange(c.requeueAll)
	c.NetworkPolicies.OnChange(c.requeueNamespace)
	c.Node.OnQuota(func() { c.wake(fault.QuotaFull, minWorkers) })
	c.Node.OnChange(func() { c.wake(fault.NodeUnschedulable, math.MaxInt) })
	c.Node.OnSpecChange(c.requeueInPool)
	c.Waitlist.OnPoolChange(c.requeueInPool)
	c.HostQuota.OnChange(c.kind.name, func(key types.NamespacedName) {
		c.memory.endPause(key)
		c.queue.Add(key)
	})
	c.Services.OnChange(c.kind.name, c.queue.Add)
	c.Services.OnState(c.requeueAll)
	if c.kind.definition != nil {
		c.NodePods.OnChange(c.shadowChanged)
	}
	if c.Volumes != nil {
		c.Volumes.OnChange(c.claimChanged)
	}
	if c.Network != nil {
		c.Network.OnReady(func() { c.wake(fault.RelayNotReady, math.MaxInt) })
		c.Network.OnReady(c.requeueInPool)
		c.Network.OnNewAlias(c.requeueAll)
	}
	c.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) {
		if anchor.Lists(a, c.remoteAPI.Resource()) {
			c.watchRemote(a.Namespace)
		}
	})
}

// run calls reconcile for each key until ctx ends.
func (c *controller[T]) run(ctx context.Context, log logrus.FieldLogger, reconcile func(context.Context, types.NamespacedName) result) {
	c.log = log
	c.hosts.Start(ctx, metav1.NamespaceAll)
	go c.searchOnce(ctx)
	limit := func() int { return workers(c.Config.Remote.QPS, c.Health.MinRoundTrip()) }
	c.queue.RunUpTo(ctx, log, limit, func(ctx context.Context, key types.NamespacedName) error {
		reconciled := reconcile(ctx, key)
		if !reconciled.isDone() {
			log.WithFields(logrus.Fields{"object": key.String(), "reason": string(reconciled.reason)}).Debug("waiting")
		}
		return reconciled.err
	})
}

// describe returns the fields that name a workload and its copy in the log.
func (c *controller[T]) describe(key types.NamespacedName) logrus.Fields {
	if host := c.hosts.Get(key); !isNil(host) {
		return events.Fields(host)
	}
	return logrus.Fields{"object": key.String()}
}

func (c *controller[T]) sourceOf(copied T) (marks.Source, bool) {
	return c.Rules().Owner.Workload(copied, c.kind.name)
}

func (c *controller[T]) hostKeyOf(copied T) types.NamespacedName {
	source, _ := c.sourceOf(copied)
	return source.NamespacedName
}

// watchRemote starts the watch that covers a remote namespace. It is false if the config allows none.
func (c *controller[T]) watchRemote(namespace string) bool {
	scope := c.Remote.Scope(namespace)
	allowed := slices.Contains(c.Remote.Scopes(), scope)
	if allowed {
		c.copies.Start(c.lifetime, scope)
	}
	return allowed
}

func (c *controller[T]) copyChanged(copied T, gone bool) {
	key := c.hostKeyOf(copied)
	// The end of a first list has every workload looked at.
	if !c.copies.IsFilling(copied.GetNamespace()) {
		defer c.queue.Add(key)
		c.memory.copyChanged(key, time.Now())
	}
	if gone || copied.GetDeletionTimestamp() == nil {
		// A restore of the remote may have undone that request.
		c.memory.inForeground.Remove(copied.GetUID())
	}
	if !gone {
		return
	}
	if source, _ := c.sourceOf(copied); copied.GetDeletionTimestamp() != nil || c.kind.reader.ReadCopy(copied).ended() {
		c.memory.wentByForce.Remove(source.UID)
	}
	host := c.hosts.Get(key)
	// It may only have lost its marks, and so left the watch.
	isWanted := !isNil(host) && host.GetDeletionTimestamp() == nil
	wouldStay := isWanted || slices.Contains(copied.GetFinalizers(), marks.Finalizer)
	if wouldStay && copied.GetDeletionTimestamp() == nil {
		c.memory.track(key, cluster.Key(copied))
	}
	if !isNil(host) && !c.kind.reader.ReadHost(host).ended() && c.recordOf(host).Copy.UID == copied.GetUID() {
		c.memory.update(host.GetUID(), func(s *objectState) { s.vanished = copied })
	}
}

// hostChanged takes hold of references here, and not in a reconcile, so that all are held once the cache is filled.
func (c *controller[T]) hostChanged(host T, gone bool) {
	key, uid := cluster.Key(host), host.GetUID()
	if !c.hosts.IsFilling(key.Namespace) {
		defer c.queue.Add(key)
	}
	if gone {
		c.noteHowItWent(host)
		c.Waitlist.Drop(uid)
		c.memory.forget(uid)
		c.References.DropHolds(uid)
		return
	}
	record, handedBack := c.rememberRecord(host)
	if record.HasCopy() || host.GetDeletionTimestamp() != nil {
		c.memory.update(uid, func(s *objectState) {
			s.urgency = urgency{copyIn: record.Copy.Namespace, deleting: host.GetDeletionTimestamp() != nil}
		})
	}
	c.account(host, record, handedBack)
	var noCopy T
	c.tickJobClock(host, noCopy, record)
	if runsHere := record.Node == c.Config.NodeName && record.MayRun(); handedBack && !runsHere {
		c.References.DropHolds(uid)
	}
	switch {
	case needsNothing(c.kind.reader.ReadHost(host), record):
		c.References.DropHolds(uid)
	case record.Node == c.Config.NodeName && record.MayRun():
		namespace := record.RemoteNamespace()
		// Another is either forged, or is taken up by the next term.
		if namespace == c.Rules().NamespaceFor(key.Namespace, namespace) {
			c.References.Hold(c.holder(host, namespace), record.References)
		}
	case record.Node == c.Config.NodeName:
		c.References.Pause(uid)
	case record.Node == "":
		c.memory.update(uid, func(s *objectState) { s.firstSeen = cmp.Or(s.firstSeen, time.Now()) })
		if !c.hosts.State(key.Namespace).Synced() {
			c.setUnguarded(uid, true)
		}
	}
}

func (c *controller[T]) holder(host T, remoteNamespace string) references.Holder {
	source := marks.SourceOf(host)
	return references.Holder{Source: source, RemoteNamespace: remoteNamespace, Wake: func() { c.queue.Add(source.NamespacedName) }}
}

// outstanding returns the remote namespaces in which an unfinished host object may have a copy. known is false while that cannot be told.
func (c *controller[T]) outstanding() (namespaces sets.Set[string], known bool) {
	namespaces = sets.New[string]()
	for host := range c.hosts.All() {
		if record := c.recordOf(host); record.Node == c.Config.NodeName && record.MayRun() && !c.kind.reader.ReadHost(host).ended() {
			namespaces.Insert(record.RemoteNamespace())
		}
	}
	state := c.hosts.State(metav1.NamespaceAll)
	return namespaces, state.Synced() || apierrors.IsNotFound(state.Err)
}

// countByState counts the host objects for which stateOf is true. It is nil for a kind that the host does not serve.
func (c *controller[T]) countByState(stateOf func(host T) (translate.State, bool)) map[string]int {
	if !c.hosts.State(metav1.NamespaceAll).Synced() {
		return nil
	}
	counts := map[string]int{}
	for _, state := range []translate.State{translate.StateWaiting, translate.StateRunning, translate.StateSucceeded, translate.StateFailed} {
		counts[string(state)] = 0
	}
	for host := range c.hosts.All() {
		if state, ours := stateOf(host); ours {
			counts[string(state)]++
		}
	}
	return counts
}
