package references

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// reconcile keeps a copy current while it is held, and deletes it some time after that.
func (c *Controller) reconcile(ctx context.Context, key copyKey) error {
	if err := c.options.Problem(); err != nil {
		return err
	}
	if key.Name == "" {
		return c.findUnmarked(ctx, key)
	}
	e := c.lock(key)
	defer e.writing.Unlock()
	c.mu.Lock()
	namespace, ref := e.namespace, e.ref
	held := e.isUsed()
	idleFor := time.Since(e.idleSince)
	c.mu.Unlock()

	if !held {
		return c.collect(ctx, key, e, idleCopy{
			idleFor:     idleFor,
			anchor:      c.options.Anchors.ForNamespace(key.Namespace),
			holdsSynced: c.options.HoldsSynced,
		})
	}
	if c.isUnchanged(key, e) {
		return nil
	}
	err := c.sync(ctx, key, e, namespace, ref)
	c.noteResult(e, err)
	if fault.IsTerminal(err) {
		return nil
	}
	return err
}

// isUnchanged reports whether both watches show the very versions that were last found to match, as they do after each write.
// The caller holds the entry's lock.
func (c *Controller) isUnchanged(key copyKey, e *entry) bool {
	copied := c.stores[key.kind].copies.Get(key.NamespacedName)
	c.mu.Lock()
	defer c.mu.Unlock()
	sameCopy := copied != nil && copied.UID == e.good.uid && copied.ResourceVersion == e.good.version
	return sameCopy && e.stale == "" && e.sourceRevision == e.good.revision
}

// findUnmarked looks once in a term for the copies that no watch shows, as they have lost their labels.
func (c *Controller) findUnmarked(ctx context.Context, search copyKey) error {
	if _, searched := c.searched.Load(search); searched {
		return nil
	}
	s, owner := c.stores[search.kind], c.options.Rules().Owner
	err := c.options.Remote.EachMetadata(ctx, s.sources.GVR, search.Namespace, "", func(found *metav1.PartialObjectMetadata) {
		if !isOwn(found, search.kind, owner) || hasAllMarks(found, search.kind, owner) {
			return
		}
		key := copyKey{search.kind, cluster.Key(found)}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.entryLocked(key).onRemote = true
		c.queue.Add(key)
	})
	if err == nil {
		c.searched.Store(search, true)
	}
	return err
}

// collect deletes a copy that nobody uses, or queues it for when that may be safe.
func (c *Controller) collect(ctx context.Context, key copyKey, e *entry, idle idleCopy) error {
	if c.mayExist(key, e) {
		if delay := idle.keepFor(); delay > 0 {
			c.queue.AddAfter(key, delay)
			return nil
		}
		if err := c.removeAny(ctx, key, e); err != nil {
			return err
		}
	}
	c.forgetIfIdle(key, e)
	return nil
}

func (c *Controller) mayExist(key copyKey, e *entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return e.onRemote || c.stores[key.kind].copies.Get(key.NamespacedName) != nil
}

func (c *Controller) setOnRemote(e *entry, onRemote bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.onRemote = onRemote
}

// removeAny deletes whatever copy there is, even one that the cache lacks.
func (c *Controller) removeAny(ctx context.Context, key copyKey, e *entry) error {
	s := c.stores[key.kind]
	copied := s.copies.Get(key.NamespacedName)
	if copied == nil && c.mayExist(key, e) {
		found, err := s.metadata.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return c.options.Remote.Fault(err, "reading", s.resource, key.Namespace)
		}
		if err == nil && isOwn(found, key.kind, c.options.Rules().Owner) {
			copied = found
		}
	}
	err := c.remove(ctx, key, copied)
	c.setOnRemote(e, err != nil)
	return err
}

func (c *Controller) forgetIfIdle(key copyKey, e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(e.holders) > 0 {
		return
	}
	if e.stopWatch != nil {
		e.stopWatch()
	}
	delete(c.entries, key)
}

// read returns what may travel of a source, as the host has it now. That is nil if there must be no copy.
func (c *Controller) read(ctx context.Context, namespace string, need translate.Need) (*content, error) {
	source, err := c.stores[need.Kind].read(ctx, namespace, need.Name)
	if err != nil && !cluster.IsGone(err, need.Name) {
		return nil, fault.Wait(fault.HostError, "farnode cannot read %s %q on the host: %v", need.Kind, need.Name, err)
	}
	return source.selectFor(need)
}

// sync makes the copy match its source. The caller holds the entry's lock.
func (c *Controller) sync(ctx context.Context, key copyKey, e *entry, namespace string, ref marks.Reference) error {
	selected, err := c.read(ctx, namespace, translate.Need{Reference: ref})
	switch {
	case err != nil && !fault.IsTerminal(err):
		return err
	case selected == nil:
		return cmp.Or(c.removeAny(ctx, key, e), err)
	}
	// A copy that is there already stays, since its pods may not restart without it.
	if err := c.checkForHostTokens(ctx, ref, selected); err != nil {
		return err
	}
	return c.write(ctx, key, e, selected)
}

// write creates the copy, or brings it up to date.
func (c *Controller) write(ctx context.Context, key copyKey, e *entry, source *content) error {
	s := c.stores[key.kind]
	cached := s.copies.Get(key.NamespacedName)
	if isCurrent(cached, source) && s.copies.State(key.Namespace).Synced() {
		c.setOnRemote(e, true)
		if intact, err := c.isIntact(ctx, key, e, cached, source); intact || err != nil {
			return err
		}
	}
	if err := c.options.Admits(ctx, source.source.Namespace); err != nil {
		// This is not terminal, so that the copy catches up if the namespace gets its label back.
		return fault.Wait(fault.As(err).Reason, "%v", err)
	}
	if _, err := c.options.Anchors.Ensure(ctx, key.Namespace, s.resource); err != nil {
		return err
	}
	c.setOnRemote(e, true)
	// It has no owner, so that no deletion of another object takes it from a running pod.
	metadata := metav1.ObjectMeta{
		Namespace:   key.Namespace,
		Name:        key.Name,
		Annotations: map[string]string{marks.SentAnnotation: source.revision()},
	}
	c.options.Rules().Owner.Stamp(&metadata, string(key.kind), source.source)
	if cached == nil {
		if err := c.put(ctx, key, e, metadata, source); !apierrors.IsAlreadyExists(err) {
			return c.options.Remote.Fault(source.hideValues(err), "creating", s.resource, key.Namespace)
		}
	}
	return c.overwrite(ctx, key, e, metadata, source)
}

// put writes a copy, and remembers what the remote made of it.
func (c *Controller) put(ctx context.Context, key copyKey, e *entry, metadata metav1.ObjectMeta, source *content) error {
	stored, err := c.stores[key.kind].write(ctx, metadata, source)
	if err == nil {
		e.good = goodCopyOf(stored, source)
	}
	return err
}

// overwrite reads what has the copy's name on the remote, and changes it only if it is this node's.
func (c *Controller) overwrite(ctx context.Context, key copyKey, e *entry, metadata metav1.ObjectMeta, source *content) error {
	s, remote := c.stores[key.kind], c.options.Remote
	existing, err := s.readCopy(ctx, key.NamespacedName)
	if err != nil {
		return remote.Fault(err, "reading", s.resource, key.Namespace)
	}
	chosen := e.good.actionFor(existing, key.kind, c.options.Rules().Owner, source)
	if chosen == leaveForeign {
		return fault.Wait(fault.NameTaken, "%s %s on remote %q is not farnode's", key.kind, key.NamespacedName, remote.Name)
	}
	if chosen == leaveCurrent {
		e.good = goodCopyOf(existing, source)
		return nil
	}
	if err := c.paceRepair(key, e, existing, source); err != nil {
		return err
	}
	if chosen == update {
		metadata.UID, metadata.ResourceVersion = existing.UID, existing.ResourceVersion
	} else if err := c.remove(ctx, key, existing.PartialObjectMetadata); err != nil {
		return err
	}
	err = c.put(ctx, key, e, metadata, source)
	return remote.Fault(source.hideValues(err), "updating", s.resource, key.Namespace)
}

// remove deletes this very copy, which may be nil, and never another object of its name.
func (c *Controller) remove(ctx context.Context, key copyKey, copied *metav1.PartialObjectMetadata) error {
	if copied == nil {
		return nil
	}
	s := c.stores[key.kind]
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(copied.UID))}
	err := s.metadata.Namespace(key.Namespace).Delete(ctx, key.Name, options)
	alreadyGone := apierrors.IsNotFound(err) || apierrors.IsConflict(err)
	if err != nil && !alreadyGone {
		return c.options.Remote.Fault(err, "deleting", s.resource, key.Namespace)
	}
	s.copies.Forget(copied)
	return nil
}
