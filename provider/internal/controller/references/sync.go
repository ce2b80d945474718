package references

import (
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
	e := c.lock(key)
	defer e.writing.Unlock()
	c.mu.Lock()
	namespace, ref := e.namespace, e.ref
	held := len(e.holders) > 0
	idleFor := time.Since(e.idleSince)
	c.mu.Unlock()

	if !held {
		return c.collect(ctx, key, e, idleCopy{
			idleFor:     idleFor,
			wasHeld:     namespace != "",
			anchor:      c.options.Anchors.ForNamespace(key.Namespace),
			holdsSynced: c.options.HoldsSynced,
		})
	}
	err := c.sync(ctx, key, namespace, translate.Need{Reference: ref})
	c.noteResult(e, err)
	if fault.IsTerminal(err) {
		return nil
	}
	return err
}

// collect deletes a copy that nobody holds, or queues it for when that may be safe.
func (c *Controller) collect(ctx context.Context, key copyKey, e *entry, idle idleCopy) error {
	if copied := c.stores[key.kind].copies.Get(key.NamespacedName); copied != nil {
		if delay := idle.keepFor(); delay > 0 {
			c.queue.AddAfter(key, delay)
			return nil
		}
		if err := c.remove(ctx, key, copied); err != nil {
			return err
		}
	}
	c.forgetIfIdle(key, e)
	return nil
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

// sync makes the copy match a live read of its source. The caller holds the entry's lock.
func (c *Controller) sync(ctx context.Context, key copyKey, namespace string, need translate.Need) error {
	s := c.stores[key.kind]
	source, err := s.read(ctx, namespace, need.Name)
	if err != nil && !cluster.IsGone(err, need.Name) {
		return fault.Wait(fault.HostError, "farnode cannot read %s %q on the host: %v", need.Kind, need.Name, err)
	}
	selected, unmet := source.selectFor(need)
	if selected == nil {
		if err := c.remove(ctx, key, s.copies.Get(key.NamespacedName)); err != nil {
			return err
		}
		return unmet
	}
	if unmet != nil {
		return unmet
	}
	// A copy that is there already stays, since its pods may not restart without it.
	if err := c.checkForHostTokens(ctx, need.Reference, selected); err != nil {
		return err
	}
	return c.write(ctx, key, selected)
}

// write creates the copy, or brings it up to date.
func (c *Controller) write(ctx context.Context, key copyKey, source *content) error {
	s := c.stores[key.kind]
	cached := s.copies.Get(key.NamespacedName)
	if isCurrent(cached, source) && s.copies.State(key.Namespace).Synced() {
		return nil
	}
	if err := c.options.Admits(ctx, source.source.Namespace); err != nil {
		// This is not terminal, so that the copy catches up if the namespace gets its label back.
		return fault.Wait(fault.As(err).Reason, "%v", err)
	}
	controller, err := c.options.Anchors.Ensure(ctx, key.Namespace, s.resource)
	if err != nil {
		return err
	}
	metadata := metav1.ObjectMeta{
		Namespace:       key.Namespace,
		Name:            key.Name,
		OwnerReferences: []metav1.OwnerReference{controller},
		Annotations:     map[string]string{marks.SentAnnotation: source.revision()},
	}
	c.options.Rules().Owner.Stamp(&metadata, string(key.kind), source.source)
	if cached == nil {
		if err := s.write(ctx, metadata, source); !apierrors.IsAlreadyExists(err) {
			return c.options.Remote.Fault(source.hideValues(err), "creating", s.resource, key.Namespace)
		}
	}
	return c.overwrite(ctx, key, metadata, source)
}

// overwrite reads what has the copy's name on the remote, and changes it only if it is this node's.
func (c *Controller) overwrite(ctx context.Context, key copyKey, metadata metav1.ObjectMeta, source *content) error {
	s, remote := c.stores[key.kind], c.options.Remote
	existing, err := s.metadata.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return remote.Fault(err, "reading", s.resource, key.Namespace)
	}
	switch actionFor(existing, key.kind, c.options.Rules().Owner, source) {
	case leaveForeign:
		return fault.Wait(fault.NameTaken, "%s %s on remote %q is not farnode's", key.kind, key.NamespacedName, remote.Name)
	case leaveCurrent:
		return nil
	case update:
		metadata.UID, metadata.ResourceVersion = existing.UID, existing.ResourceVersion
	case recreate:
		if err := c.remove(ctx, key, existing); err != nil {
			return err
		}
	}
	err = s.write(ctx, metadata, source)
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
