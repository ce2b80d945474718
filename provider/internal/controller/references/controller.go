// Package references keeps copies of the Secrets and ConfigMaps that workloads name.
//
// Workloads hold references. A copy follows its source while one of its holders may run, and is deleted
// after that. Each source is watched by its own name and read only when needed, so no Secret is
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

const workers = 4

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
	HoldsSynced func(resource string) bool
}

// Controller keeps the copies of one node.
type Controller struct {
	options Options
	// ctx is the lifetime of the watches that Hold starts.
	ctx    context.Context
	stores map[marks.ReferenceKind]*store
	queue  queue.Queue[copyKey]

	repairs queue.Repairs[copyKey]

	// searched holds the keys of the searches that have been made.
	searched sync.Map

	// mu guards both maps and the fields of each entry. It is never held during a request.
	mu      sync.Mutex
	entries map[copyKey]*entry
	held    map[types.UID][]copyKey
}

// copyKey names a copy. With no name, it stands for the search of a namespace for copies that have lost their marks.
type copyKey struct {
	kind marks.ReferenceKind
	types.NamespacedName
}

// entry is one copy. Most of its fields are guarded by Controller.mu.
type entry struct {
	// writing orders the requests for this copy, and guards good.
	writing sync.Mutex
	good    goodCopy

	// namespace is the source's, on the host. It is empty for a copy that nobody has held in this term.
	namespace string
	ref       marks.Reference
	holders   map[types.UID]hold
	// onRemote says that the copy may exist even if the cache lacks it, as when somebody has taken its labels off.
	onRemote  bool
	idleSince time.Time
	stopWatch func()
	// sourceRevision is the last that the watch has seen, or "".
	sourceRevision string
	// stale is why the last update failed.
	stale string
}

func (e *entry) wakeHolders() {
	for _, h := range e.holders {
		h.wake()
	}
}

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, options Options) *Controller {
	c := &Controller{
		options: options,
		ctx:     ctx,
		stores:  newStores(options.Host, options.Remote, options.Rules().Owner),
		queue:   queue.New(func(key copyKey) queue.Flow { return queue.ByNamespace(key.NamespacedName) }),
		repairs: queue.NewRepairs[copyKey](repairInterval),
		entries: map[copyKey]*entry{},
		held:    map[types.UID][]copyKey{},
	}
	for kind, s := range c.stores {
		s.copies.OnChange(func(copied *metav1.PartialObjectMetadata, _ bool) { c.queue.Add(copyKey{kind, cluster.Key(copied)}) })
		c.options.Anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
			if gone {
				s.copies.Stop(a.Namespace)
			} else if anchor.Lists(a, s.resource) {
				s.copies.Start(ctx, a.Namespace)
				c.queue.Add(copyKey{kind, types.NamespacedName{Namespace: a.Namespace}})
			}
		})
	}
	return c
}

// Run keeps copies current, and collects them, until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.queue.Run(ctx, log, workers, c.reconcile)
}

// Depth returns how many copies wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// entryLocked returns the entry of a copy, which it adds if there is none. The caller holds c.mu.
func (c *Controller) entryLocked(key copyKey) *entry {
	if c.entries[key] == nil {
		c.entries[key] = &entry{holders: map[types.UID]hold{}, idleSince: time.Now()}
	}
	return c.entries[key]
}

// lock returns the entry of a copy with its writing lock held.
func (c *Controller) lock(key copyKey) *entry {
	c.mu.Lock()
	e := c.entryLocked(key)
	c.mu.Unlock()
	e.writing.Lock()
	return e
}

func (c *Controller) watchSource(key copyKey, e *entry) (stop func()) {
	source := c.stores[key.kind].sourceCache(e.ref.Name)
	source.OnChange(func(changed *metav1.PartialObjectMetadata, gone bool) {
		defer c.queue.Add(key)
		c.mu.Lock()
		defer c.mu.Unlock()
		e.sourceRevision = contentOf(changed).revision()
		if gone {
			e.sourceRevision = ""
		}
		e.wakeHolders()
	})
	// A source that went while farnode was down causes no change.
	source.OnState(func() { c.queue.Add(key) })
	ctx, stop := context.WithCancel(c.ctx)
	source.Start(ctx, e.namespace)
	return stop
}
