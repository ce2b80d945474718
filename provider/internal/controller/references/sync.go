package references

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// linger spares a run of short jobs from copying the same Secret again and again.
const linger = 15 * time.Second

func (k *Controller) reconcile(ctx context.Context, key copyKey) error {
	if err := k.options.Problem(); err != nil {
		return err
	}
	e := k.lock(key)
	defer e.writing.Unlock()
	k.mu.Lock()
	namespace, ref, held, idle := e.namespace, e.ref, len(e.holders) > 0, time.Since(e.idleSince)
	k.mu.Unlock()
	if held {
		err := k.sync(ctx, key, namespace, translate.Need{Reference: ref})
		if k.noteOutcome(e, err); !fault.IsTerminal(err) {
			return err
		}
		return nil
	}
	copied := k.stores[key.kind].copies.Get(key.NamespacedName)
	if copied != nil && (idle < linger || !k.surelyUnused(k.options.Anchors.ForNamespace(key.Namespace), namespace != "")) {
		k.queue.AddAfter(key, max(linger-idle, time.Second))
		return nil
	}
	if err := k.remove(ctx, key, copied); err != nil {
		return err
	}
	k.forgetIfIdle(key, e)
	return nil
}

// surelyUnused is false while a workload that farnode has not seen could be running with the copy.
func (k *Controller) surelyUnused(a *corev1.ConfigMap, wasHeld bool) bool {
	if a == nil {
		return false
	}
	for resource := range a.Data {
		if held, watched := k.options.HoldsSynced(resource); watched && !held || !watched && !wasHeld {
			return false
		}
	}
	return true
}

func (k *Controller) forgetIfIdle(key copyKey, e *entry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(e.holders) > 0 {
		return
	}
	if e.stopWatch != nil {
		e.stopWatch()
	}
	delete(k.entries, key)
}

// sync makes the copy match a live read of its source. The caller holds the entry's lock.
func (k *Controller) sync(ctx context.Context, key copyKey, namespace string, need translate.Need) error {
	s := k.stores[key.kind]
	source, err := s.read(ctx, namespace, need.Name)
	if err != nil && !cluster.IsGone(err, need.Name) {
		return fault.Wait(fault.HostError, "farnode cannot read %s %q on the host: %v", need.Kind, need.Name, err)
	}
	content, verdict := source.selectFor(need)
	if content == nil {
		if err := k.remove(ctx, key, s.copies.Get(key.NamespacedName)); err != nil {
			return err
		}
	}
	if content == nil || verdict != nil {
		return verdict
	}
	return k.write(ctx, key, content)
}

func (k *Controller) write(ctx context.Context, key copyKey, c *content) error {
	s, version := k.stores[key.kind], string(c.source.UID)+"/"+c.version
	old := s.copies.Get(key.NamespacedName)
	if old != nil && old.Annotations[marks.SentAnnotation] == version && old.DeletionTimestamp == nil && s.copies.State(key.Namespace).Synced() {
		return nil
	}
	if err := k.options.Admits(ctx, c.source.Namespace); err != nil {
		// Not terminal, so that the copy catches up if the namespace gets its label back.
		return fault.Wait(fault.As(err).Reason, "%v", err)
	}
	controller, err := k.options.Anchors.Ensure(ctx, key.Namespace, s.resource)
	if err != nil {
		return err
	}
	metadata := metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, OwnerReferences: []metav1.OwnerReference{controller},
		Annotations: map[string]string{marks.SentAnnotation: version},
	}
	k.options.Rules().Owner.Stamp(&metadata, string(key.kind), c.source)
	if old == nil {
		if err = s.write(ctx, metadata, c); !apierrors.IsAlreadyExists(err) {
			return k.options.Remote.Fault(c.hideValues(err), "creating", s.resource, key.Namespace)
		}
	}
	if old, err = s.metadata.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}); err != nil {
		return k.options.Remote.Fault(err, "reading", s.resource, key.Namespace)
	}
	if _, ours := k.options.Rules().Owner.Source(old, string(key.kind)); !ours {
		return fault.Wait(fault.NameTaken, "%s %s on remote %q is not farnode's", key.kind, key.NamespacedName, k.options.Remote.Name)
	}
	if old.Annotations[marks.SentAnnotation] == version {
		return nil
	}
	if old.Annotations[marks.HostUIDAnnotation] == string(c.source.UID) || key.kind == marks.ConfigMap {
		metadata.UID, metadata.ResourceVersion = old.UID, old.ResourceVersion
	} else if err := k.remove(ctx, key, old); err != nil { // A Secret that was made anew may have another type, which no update can set.
		return err
	}
	return k.options.Remote.Fault(c.hideValues(s.write(ctx, metadata, c)), "updating", s.resource, key.Namespace)
}

func (k *Controller) remove(ctx context.Context, key copyKey, copied *metav1.PartialObjectMetadata) error {
	if copied == nil {
		return nil
	}
	s := k.stores[key.kind]
	err := s.metadata.Namespace(key.Namespace).Delete(ctx, key.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(copied.UID))})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return k.options.Remote.Fault(err, "deleting", s.resource, key.Namespace)
	}
	s.copies.Forget(copied)
	return nil
}
