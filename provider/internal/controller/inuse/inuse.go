// Package inuse remembers where on the remote a node has work, and of which kinds, so that no change of the config strands any.
//
// The anchors say that for the namespaces which farnode watches. The Node's annotation repeats it, since a new config may lead
// elsewhere and an anchor may be deleted. What the config has dropped is called former. A term follows former namespaces and
// kinds as it does the others, and sends nothing new there. When one has emptied, the term ends and the next is without it.
package inuse

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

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
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Options configure a Controller.
type Options struct {
	Config *config.Config
	Owner  marks.Owner
	// Stored is what the Node said when the term began, and Kinds are the definitions that the term has made of it.
	Stored marks.InUse
	Kinds  Kinds

	Lease   guard.Lease
	Host    *cluster.Host
	Remote  *cluster.Remote
	Node    *node.Node
	Health  *node.Health
	Anchors *anchor.Anchors
	Events  *events.Recorder
	// Outstanding returns the remote namespaces in which an unfinished workload of a resource may have a copy.
	// known is false if the host cannot tell.
	Outstanding func(resource string) (namespaces sets.Set[string], known bool)
	// EndTerm has the next term begin with what the Node says now.
	EndTerm func()
}

// Controller keeps the Node's annotation and the anchors in step. Its keys are remote namespaces, and nodeKey.
type Controller struct {
	options Options
	queue   queue.Queue[string]

	// mu guards the rest.
	mu         sync.Mutex
	namespaces map[string]*namespace
	// found holds the resources that have copies though the term does not follow them, and examined those that were looked for.
	found, examined sets.Set[string]
	// outdated says that the term lacks a namespace or a kind that holds work.
	outdated bool
	// emptied is what Finish removes.
	emptied emptied
}

// namespace is what is remembered of one remote namespace.
type namespace struct {
	shared    bool
	resources sets.Set[string]
}

// nodeKey is no namespace's name.
const nodeKey = "/node"

// New returns a Controller.
func New(o Options) *Controller {
	c := &Controller{
		options: o, queue: queue.New(func(string) queue.Flow { return queue.Flow{} }),
		namespaces: map[string]*namespace{}, found: sets.New[string](), examined: sets.New[string](),
	}
	for _, stored := range o.Stored.Namespaces {
		c.remember(stored)
	}
	for _, scope := range o.Config.Remote.Scopes() {
		if scope != metav1.NamespaceAll {
			c.remember(marks.NamespaceInUse{Name: scope, Shared: scope == o.Config.Remote.Namespace})
		}
	}
	o.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) {
		c.remember(marks.NamespaceInUse{Name: a.Namespace, Resources: slices.Collect(maps.Keys(a.Data))})
	})
	o.Anchors.OnState(c.requeueAll)
	o.Health.OnChange(c.requeueAll)
	o.Node.OnChange(func() { c.queue.Add(nodeKey) })
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.queue.AddAfter(formerKey, firstCheck)
	c.queue.Run(ctx, log, 2, func(ctx context.Context, key string) error {
		if key == nodeKey {
			return c.publishAndRenew(ctx)
		}
		if err := cmp.Or(c.options.Health.Problem(), c.options.Lease.Check()); err != nil {
			return err
		}
		if key == formerKey {
			return c.checkFormer(ctx)
		}
		return cmp.Or(c.restoreAnchor(ctx, key), c.options.Anchors.RestoreMarks(ctx, key), c.findKinds(ctx, key))
	})
}

// Depth returns how many namespaces wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// FoundWorkIn takes up a namespace that holds a copy, though the term began with no word of it.
func (c *Controller) FoundWorkIn(found marks.NamespaceInUse) {
	c.remember(found)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outdated = true
	c.queue.Add(nodeKey)
}

func (c *Controller) remember(n marks.NamespaceInUse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.namespaces[n.Name]
	if known == nil {
		known = &namespace{resources: sets.New[string]()}
		c.namespaces[n.Name] = known
	}
	known.shared = known.shared || n.Shared
	known.resources.Insert(n.Resources...)
	c.queue.Add(n.Name)
	c.queue.Add(nodeKey)
}

func (c *Controller) requeueAll() {
	for _, n := range c.current().Namespaces {
		c.queue.Add(n.Name)
	}
}

func (c *Controller) resourcesIn(name string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.namespaces[name]; known != nil {
		return sets.List(known.resources)
	}
	return nil
}

// current returns what the Node should say.
func (c *Controller) current() (inUse marks.InUse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sent := sets.New[string]()
	for _, name := range slices.Sorted(maps.Keys(c.namespaces)) {
		n := c.namespaces[name]
		inUse.Namespaces = append(inUse.Namespaces, marks.NamespaceInUse{Name: name, Shared: n.shared, Resources: sets.List(n.resources)})
		sent = sent.Union(n.resources)
	}
	inUse.Kinds = c.options.Kinds.toStore(sent, c.found)
	return inUse
}

// Backup returns what the leader's Lease should say, for when the Node is deleted.
func (c *Controller) Backup() marks.InUse { return backupOf(c.current(), c.options.Config.Remote) }

// restoreAnchor makes an anchor again that somebody has deleted or emptied.
func (c *Controller) restoreAnchor(ctx context.Context, name string) error {
	if !c.options.Anchors.State(name).Synced() {
		return nil
	}
	gone, err := c.options.Anchors.Restore(ctx, name, c.resourcesIn(name))
	if !gone {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.namespaces[name].resources.Clear()
	if !slices.Contains(c.options.Remote.Scopes(), name) && !c.options.Remote.WasShared(name) {
		delete(c.namespaces, name)
	}
	c.queue.Add(nodeKey)
	return nil
}

// findKinds looks for the copies of a plugin that was turned off when the Node had no record of it.
func (c *Controller) findKinds(ctx context.Context, name string) error {
	for _, d := range c.options.Kinds.unfollowed(c.resourcesIn(name)) {
		c.mu.Lock()
		examined := c.examined.Has(name + "/" + d.Resource.String())
		c.mu.Unlock()
		if examined {
			continue
		}
		has, err := c.hasCopies(ctx, name, d)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		c.noteKind(name, d, has)
	}
	return nil
}

func (c *Controller) noteKind(name string, d *kinds.Definition, hasCopies bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.examined.Insert(name + "/" + d.Resource.String())
	if hasCopies {
		c.found.Insert(d.Resource.String())
		c.outdated = true
		c.queue.Add(nodeKey)
	}
}

// publishAndRenew ends an outdated term, once the Node has what the next one needs.
func (c *Controller) publishAndRenew(ctx context.Context) error {
	object := c.options.Node.Object()
	if object == nil {
		return nil
	}
	c.mu.Lock()
	outdated := c.outdated
	c.mu.Unlock()
	if c.current().String() != object.Annotations[marks.InUseAnnotation] {
		if err := c.publish(ctx); err != nil {
			return err
		}
	}
	if outdated {
		c.options.EndTerm()
	}
	return nil
}

// publish writes through the status, which is the only part of the Node that farnode may patch.
func (c *Controller) publish(ctx context.Context) error {
	if err := c.options.Lease.Check(); err != nil {
		return err
	}
	annotations := map[string]string{marks.InUseAnnotation: c.current().String()}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	if err != nil {
		return err
	}
	nodes := c.options.Host.Unthrottled.CoreV1().Nodes()
	_, err = nodes.Patch(ctx, c.options.Config.NodeName, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: marks.Manager}, "status")
	return err
}
