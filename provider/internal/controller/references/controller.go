// Package references keeps copies of the Secrets and ConfigMaps that workloads name.
//
// Workloads hold references. A copy that is held follows its source, and one that nobody holds is
// deleted. Each source is watched by its own name and read only when needed, so no Secret is
// ever listed in bulk or kept in memory.
package references

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Options configure a Controller.
type Options struct {
	Host    *cluster.Host
	Remote  *cluster.Remote
	Anchors *anchor.Anchors
	Rules   func() translate.Rules
	// Problem says why the remote must not be written to.
	Problem func() error
	// Admits says why nothing of a host namespace may go to the remote.
	Admits func(ctx context.Context, namespace string) error
	// HoldsSynced reports whether every workload of a resource has taken hold of what it needs.
	// watched is false for a resource that farnode does not watch.
	HoldsSynced func(resource string) (held, watched bool)
}

// Controller keeps the copies of one node.
type Controller struct {
	options Options
	ctx     context.Context // the lifetime of the watches that Hold starts
	stores  map[marks.ReferenceKind]*store
	queue   queue.Queue[copyKey]

	mu      sync.Mutex
	entries map[copyKey]*entry
	held    map[types.UID][]copyKey
}

type copyKey struct {
	kind marks.ReferenceKind
	types.NamespacedName
}

// entry is one copy. Its fields are guarded by Controller.mu.
type entry struct {
	// writing orders the requests for this copy.
	writing sync.Mutex

	namespace string // on the host; empty for a copy that nobody has held since farnode started
	ref       marks.Reference
	holders   map[types.UID]func()
	idleSince time.Time
	stopWatch func()
	// stale is why the last update failed.
	stale string
}

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, options Options) *Controller {
	k := &Controller{
		options: options, ctx: ctx, queue: queue.New(func(key copyKey) queue.Flow { return queue.ByNamespace(key.NamespacedName) }),
		entries: map[copyKey]*entry{}, held: map[types.UID][]copyKey{},
	}
	k.stores = newStores(k.options.Host, k.options.Remote, k.options.Rules().Owner)
	for kind, s := range k.stores {
		s.copies.OnChange(func(copied *metav1.PartialObjectMetadata, _ bool) { k.queue.Add(copyKey{kind, cluster.Key(copied)}) })
		k.options.Anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
			if gone {
				s.copies.Stop(a.Namespace)
			} else if anchor.Lists(a, s.resource) {
				s.copies.Start(ctx, a.Namespace)
			}
		})
	}
	return k
}

// Run keeps copies current, and collects them, until ctx ends.
func (k *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	k.queue.Run(ctx, log, 4, k.reconcile)
}

// Depth returns how many copies wait for a worker.
func (k *Controller) Depth() int { return k.queue.Len() }

// Hold keeps copies for a workload until DropHolds. wake is called when one of their sources changes.
func (k *Controller) Hold(workload marks.Source, refs []marks.Reference, wake func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, ref := range refs {
		if k.stores[ref.Kind] == nil {
			continue
		}
		key := k.keyOf(workload.Namespace, ref)
		e := k.entry(key)
		if _, holds := e.holders[workload.UID]; !holds {
			k.held[workload.UID] = append(k.held[workload.UID], key)
		}
		if e.holders[workload.UID] = wake; e.stopWatch == nil {
			e.namespace, e.ref = workload.Namespace, ref
			e.stopWatch = k.watchSource(key, e)
		}
	}
}

// DropHolds ends all holds of a workload.
func (k *Controller) DropHolds(workload types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range k.held[workload] {
		e := k.entries[key]
		if delete(e.holders, workload); len(e.holders) == 0 {
			e.idleSince = time.Now()
			k.queue.AddAfter(key, linger)
		}
	}
	delete(k.held, workload)
}

// Ensure holds what a workload needs and puts it on the remote, or says why the workload cannot start.
func (k *Controller) Ensure(ctx context.Context, workload marks.Source, needs []translate.Need, wake func()) error {
	k.Hold(workload, translate.References(needs), wake)
	for _, need := range needs {
		key := k.keyOf(workload.Namespace, need.Reference)
		e := k.lock(key)
		err := k.sync(ctx, key, workload.Namespace, need)
		e.writing.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *Controller) keyOf(hostNamespace string, ref marks.Reference) copyKey {
	rules := k.options.Rules()
	return copyKey{ref.Kind, types.NamespacedName{Namespace: rules.Namespace(hostNamespace), Name: rules.Owner.ReferenceName(hostNamespace, ref)}}
}

// entry needs k.mu.
func (k *Controller) entry(key copyKey) *entry {
	if k.entries[key] == nil {
		k.entries[key] = &entry{holders: map[types.UID]func(){}, idleSince: time.Now()}
	}
	return k.entries[key]
}

func (k *Controller) lock(key copyKey) *entry {
	k.mu.Lock()
	e := k.entry(key)
	k.mu.Unlock()
	e.writing.Lock()
	return e
}

func (k *Controller) watchSource(key copyKey, e *entry) (stop func()) {
	changed := func() {
		k.queue.Add(key)
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, wake := range e.holders {
			wake()
		}
	}
	watch := k.stores[key.kind].watchSource(e.ref.Name)
	watch.OnChange(func(*metav1.PartialObjectMetadata, bool) { changed() })
	// A source that went while farnode was down causes no change.
	watch.OnState(func() { k.queue.Add(key) })
	ctx, stop := context.WithCancel(k.ctx)
	watch.Start(ctx, e.namespace)
	return stop
}
