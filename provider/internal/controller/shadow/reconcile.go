package shadow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// maxShadows bounds the pods that a remote can make the host store for one object.
const maxShadows = 2000

// cordonRecheck is how soon a shadow that a drain has evicted comes back once the node is uncordoned.
const cordonRecheck = 5 * time.Second

// roomRecheck is how soon a shadow tries for the place in a quota that is being freed for it.
const roomRecheck = 150 * time.Millisecond

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	if !c.options.HostPods.State(metav1.NamespaceAll).Listed {
		return nil
	}
	if err := c.options.Lease.Check(); err != nil {
		return err
	}
	return cmp.Or(c.followDeletions(ctx, key), c.followOriginal(ctx, key))
}

func (c *Controller) followOriginal(ctx context.Context, key types.NamespacedName) error {
	if c.wentWithNamespace(key) {
		_, err := c.prune(ctx, key, nil)
		return err
	}
	if !c.seesAllPods(key.Namespace) {
		return nil
	}
	// The watches bring the key back when the binding shows.
	if found, err := c.bindAll(ctx, key); found {
		return err
	}
	original := c.originals.Get(key)
	if original == nil {
		c.roots.forget(key)
	}
	shadows, err := c.prune(ctx, key, original)
	if original == nil || err != nil {
		return err
	}
	// A pod that is being deleted gets no new shadow. One that it keeps must still lead to it, even in a new term.
	if !isPresent(original) && !slices.ContainsFunc(c.options.HostPods.Indexed(key.String()), marks.IsKept) {
		return nil
	}
	job, err := c.jobOf(ctx, original)
	if err != nil {
		return c.reportOnNode(err)
	}
	c.link(key)
	if job == nil || job.GetDeletionTimestamp() != nil || !isPresent(original) {
		return nil
	}
	if isToGo := c.explainDeletions(original, job); isToGo {
		return nil
	}
	return c.show(ctx, original, job, shadows)
}

// show gives a job's pod a shadow, or keeps current the one that it has among shadows.
func (c *Controller) show(ctx context.Context, original *corev1.Pod, job *unstructured.Unstructured, shadows []*corev1.Pod) error {
	// Only a change of phase is worth the request.
	if len(shadows) > 0 && shadows[0].Status.Phase != original.Status.Phase {
		for _, jobs := range c.candidates(original) {
			jobs.WarnOfHostOperator(ctx, job, original)
		}
	}
	for _, shadow := range shadows {
		if podindex.IsShadow(shadow, original, job) {
			c.unshown.Delete(original.UID)
			if len(marks.DeletionEvidence(shadow)) > 0 {
				return c.dropFalseEvidence(ctx, shadow)
			}
			c.warnIfHeld(shadow, original, job)
			return c.follow(ctx, shadow, original)
		}
	}
	if c.mayBeDrained(original, job) {
		c.queue.AddAfter(cluster.Key(original), cordonRecheck)
		return nil
	}
	if err := c.makeWay(ctx, original, job); err != nil {
		return err
	}
	return c.create(ctx, original, job)
}

// mayBeDrained reports whether a missing shadow may be one that a drain has evicted, and must not find back.
func (c *Controller) mayBeDrained(original *corev1.Pod, job *unstructured.Unstructured) bool {
	hasEnded := slices.ContainsFunc(c.roots.get(cluster.Key(original)).owners, func(o owner) bool {
		d := o.kind.Definition()
		return d.Resource.GVK() == job.GroupVersionKind() && d.Outcome(job) != kinds.Unfinished
	})
	if !hasEnded || kinds.PodOutcome(original) == kinds.Unfinished {
		return false
	}
	cordon := c.options.Node.Cordon()
	return cordon == nil || cordon.Unschedulable
}

// seesAllPods reports whether the cache can tell that a pod of a remote namespace is gone.
func (c *Controller) seesAllPods(namespace string) bool {
	if c.options.Health.Problem() != nil {
		return false
	}
	neverHadJobs := c.options.Anchors.State(namespace).Synced() && !c.listsJobs(c.options.Anchors.ForNamespace(namespace))
	return neverHadJobs || c.originals.State(namespace).Synced()
}

// isPresent reports whether there is a pod that has not been deleted.
func isPresent(pod *corev1.Pod) bool { return pod != nil && pod.DeletionTimestamp == nil }

func shows(shadow, original *corev1.Pod) bool {
	return shadow.Annotations[marks.RemoteUIDAnnotation] == string(original.UID)
}

// isCurrent reports whether a shadow still follows a pod. None does once that is deleted, so none shows the failure that a clean-up causes.
func isCurrent(shadow, original *corev1.Pod) bool {
	return isPresent(original) && isPresent(shadow) && metav1.GetControllerOfNoCopy(shadow) != nil && shows(shadow, original)
}

// prune returns the shadows that still follow a pod. It ends the others if they are kept, and otherwise deletes them.
func (c *Controller) prune(ctx context.Context, key types.NamespacedName, original *corev1.Pod) (current []*corev1.Pod, err error) {
	for _, shadow := range c.options.HostPods.Indexed(key.String()) {
		if !isPresent(shadow) {
			// It is for followDeletions, which may have yet to hear of it.
			continue
		}
		if isCurrent(shadow, original) {
			current = append(current, shadow)
			continue
		}
		stays, keepErr := c.keep(ctx, key, shadow)
		if err = cmp.Or(err, keepErr); !stays {
			err = cmp.Or(err, c.options.Host.DeleteShadow(ctx, shadow))
		}
	}
	return current, err
}

// reportOnNode is for a pod whose job is not known, so that no workload can be told.
func (c *Controller) reportOnNode(err error) error {
	node := c.options.Node.Object()
	if node == nil || !apierrors.IsForbidden(err) {
		return err
	}
	f := fault.Wait(fault.NoShadow, "some pods on remote %q have no shadow, as farnode may not follow their owners: %v", c.options.Remote.Name, err)
	c.options.Events.Warn(node, f.Reason, f.Message)
	return f
}

func (c *Controller) create(ctx context.Context, original *corev1.Pod, job *unstructured.Unstructured) error {
	if key := JobKey(job.GetUID()); c.options.HostPods.Count(key)+c.unbound.Count(key) >= maxShadows {
		c.options.Events.Warn(job, fault.NoShadow, fmt.Sprintf("it has over %d pods on the remote, and the others get no shadow", maxShadows))
		return nil
	}
	reference := metav1.OwnerReference{APIVersion: job.GetAPIVersion(), Kind: job.GetKind(), Name: job.GetName(), UID: job.GetUID()}
	wanted := c.options.Rules().Shadow(original, job.GetNamespace(), reference)
	c.nameAccount(wanted, original, job)
	shadow, err := c.options.Host.Pods().Create(ctx, wanted)
	if err == nil {
		c.noteRestored(original, job)
		return c.mirror(ctx, shadow, original)
	}
	if wasGated(err) {
		if _, err = c.options.Host.Pods().Create(ctx, translate.UnboundShadow(wanted)); err == nil {
			return nil
		}
	}
	if apierrors.IsAlreadyExists(err) {
		holder, err := c.options.Host.Pods().Live(ctx, job.GetNamespace(), original.Name)
		if holder == nil || isShadowOfJob(holder, job) {
			// The cache is behind, or the last shadow is on its way out.
			c.queue.AddAfter(cluster.Key(original), time.Second)
			return err
		}
	}
	if fault.ExceedsQuota(err) && c.options.MakeRoom(job, original.Name) {
		c.queue.AddAfter(cluster.Key(original), roomRecheck)
		return nil
	}
	f := fault.Wait(fault.NoShadow, "the job goes on, but the host refuses a shadow for its pod %q, so kubectl cannot reach that: %v",
		original.Name, err)
	c.options.Events.Warn(job, f.Reason, f.Message)
	return f
}

func isShadowOfJob(pod *corev1.Pod, job metav1.Object) bool {
	return marks.IsShadow(pod) && metav1.IsControlledBy(pod, job)
}

// mirror writes the status and, in the same request, the labels and annotations.
func (c *Controller) mirror(ctx context.Context, shadow, original *corev1.Pod, held ...translate.HeldChange) error {
	rules, next := c.options.Rules(), shadow.DeepCopy()
	labels, annotations := rules.ShadowMetadata(original)
	next.Labels = labels
	maps.Copy(next.Annotations, annotations)
	// A pod that the cache had taken for gone is followed again.
	delete(next.Annotations, marks.KeptAnnotation)
	next = rules.Mirrored(next, original)
	translate.ShowHeldChanges(next, shadow, held, c.options.Host.Now())
	return c.writeStatus(ctx, shadow, next)
}

func (c *Controller) writeStatus(ctx context.Context, shadow, next *corev1.Pod) error {
	if translate.SamePodStatus(shadow, next) {
		return nil
	}
	written, err := c.options.Host.Pods().UpdateStatus(ctx, next, marks.MirrorManager(c.options.Rules().Config.NodeName))
	switch {
	case err == nil:
		c.options.HostPods.Observe(written)
	case apierrors.IsInvalid(err):
		c.options.Events.Warn(shadow, "StatusIncomplete", "the host rejects the status of the remote's pod: "+err.Error())
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}
