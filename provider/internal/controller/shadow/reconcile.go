package shadow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// maxShadows bounds the pods that a remote can make the host store for one object.
const maxShadows = 2000

const noShadow = "NoShadow"

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	if !c.Node.Pods.State(metav1.NamespaceAll).Listed || !c.knows(key.Namespace) {
		return nil
	}
	if err := c.CheckLease(); err != nil {
		return err
	}
	original := c.originals.Get(key)
	// The shadow goes as soon as its pod is deleted, so it never shows the failure that a clean-up causes.
	if original == nil || original.DeletionTimestamp != nil {
		original = nil
		c.relate(key, root{})
	}
	shadows, err := c.prune(ctx, key, original)
	if original == nil || err != nil {
		return err
	}
	owner, err := c.ownerOf(ctx, original)
	if err != nil {
		return c.reportOnNode(err)
	}
	if owner == nil || owner.GetDeletionTimestamp() != nil {
		return nil
	}
	// Only a change of phase is worth the request.
	if len(shadows) > 0 && shadows[0].Status.Phase != original.Status.Phase {
		for _, r := range c.candidates(original) {
			r.WarnOfTwin(ctx, owner, original)
		}
	}
	for _, shadow := range shadows {
		if shows(shadow, original, owner) {
			return cmp.Or(c.mirror(ctx, shadow, original), c.debug(ctx, shadow, original))
		}
	}
	return c.create(ctx, original, owner)
}

// knows reports whether the cache can tell that a pod of a remote namespace is gone.
func (c *Controller) knows(namespace string) bool {
	if c.Node.Health.Problem() != nil {
		return false
	}
	return c.originals.State(namespace).Synced() || c.Anchors.State(namespace).Synced() && !c.hasResources(c.Anchors.ForNamespace(namespace))
}

// prune deletes the shadows that show nothing any more, and returns the others.
func (c *Controller) prune(ctx context.Context, key types.NamespacedName, original *corev1.Pod) (kept []*corev1.Pod, err error) {
	lookAgain := func(wait time.Duration) { c.queue.AddAfter(key, wait) }
	for _, shadow := range c.Node.Pods.Indexed(key.String()) {
		if original != nil && shadow.DeletionTimestamp == nil && metav1.GetControllerOfNoCopy(shadow) != nil &&
			shadow.Annotations[marks.RemoteUIDAnnotation] == string(original.UID) {
			kept = append(kept, shadow)
		} else if grace := shadow.DeletionGracePeriodSeconds; grace == nil || *grace > 0 || workload.HalfDeleted(shadow, lookAgain) {
			err = cmp.Or(err, c.Host.Pods().Delete(ctx, shadow, new(int64(0))))
		}
	}
	return kept, err
}

// reportOnNode is for a pod whose owner is not known, so that no workload can be told.
func (c *Controller) reportOnNode(err error) error {
	node := c.Node.Object()
	if node == nil || !apierrors.IsForbidden(err) {
		return err
	}
	f := fault.Wait(noShadow, "some pods on remote %q have no shadow, as farnode may not follow their owners: %v", c.Remote.Name, err)
	c.Events.Warn(node, f.Reason, f.Message)
	return f
}

func (c *Controller) create(ctx context.Context, original *corev1.Pod, owner *unstructured.Unstructured) error {
	if c.Node.Pods.Count(ownerKey(owner.GetUID())) >= maxShadows {
		c.Events.Warn(owner, noShadow, fmt.Sprintf("it has over %d pods on the remote, and the others get no shadow", maxShadows))
		return nil
	}
	reference := metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}
	shadow, err := c.Host.Pods().Create(ctx, c.Rules().Shadow(original, owner.GetNamespace(), reference))
	if err == nil {
		return c.mirror(ctx, shadow, original)
	}
	if apierrors.IsAlreadyExists(err) {
		holder, err := c.Host.Pods().Live(ctx, owner.GetNamespace(), original.Name)
		if err != nil || holder == nil || marks.IsShadow(holder) && metav1.IsControlledBy(holder, owner) {
			// The cache is behind, or the last shadow is on its way out.
			c.queue.AddAfter(cluster.Key(original), time.Second)
			return err
		}
	}
	f := fault.Wait(noShadow, "the job goes on, but the host refuses a shadow for its pod %q, so kubectl cannot reach that: %v", original.Name, err)
	c.Events.Warn(owner, f.Reason, f.Message)
	return f
}

// mirror writes the status and, in the same request, the labels and annotations.
func (c *Controller) mirror(ctx context.Context, shadow, original *corev1.Pod) error {
	rules, next := c.Rules(), shadow.DeepCopy()
	labels, annotations := rules.ShadowMetadata(original)
	next.Labels = labels
	maps.Copy(next.Annotations, annotations)
	if next = rules.Mirrored(next, original); translate.SamePodStatus(shadow, next) {
		return nil
	}
	written, err := c.Host.Pods().UpdateStatus(ctx, next, marks.MirrorManager(c.Config.NodeName))
	switch {
	case err == nil:
		c.Node.Pods.Observe(written)
	case apierrors.IsInvalid(err):
		c.Events.Warn(shadow, "StatusIncomplete", "the host rejects the status of the remote's pod: "+err.Error())
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}

// debug adds the containers of kubectl debug to the remote's pod. It is the only change that a shadow passes on.
func (c *Controller) debug(ctx context.Context, shadow, original *corev1.Pod) error {
	for _, added := range translate.NewEphemeralContainers(shadow, original) {
		change, err := c.Rules().EphemeralContainer(shadow, original, added)
		if len(change.Needs) > 0 {
			err = fault.Refuse("a container that is added to a shadow cannot name a Secret or ConfigMap")
		}
		if err == nil {
			var patched *corev1.Pod
			if patched, err = c.Remote.Pods().Patch(ctx, original, types.StrategicMergePatchType, change.Object.Data, change.Object.Subresources...); err == nil {
				original = c.originals.Observe(patched)
				continue
			}
		}
		err = c.Remote.Fault(err, "patching", "pods/ephemeralcontainers", original.Namespace)
		if c.Events.Warn(shadow, "ChangeRefused", "a change did not reach the remote's pod: "+err.Error()); !fault.IsTerminal(err) {
			return err
		}
	}
	return nil
}
