package shadow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
)

// A job hears of each cause once in explainEvery, since a drain deletes all its shadows and the host takes few events for one object.
const maxExplained, explainEvery = 1024, 5 * time.Minute

// deletionRecheck is how soon a deletion that waits for the remote looks whether its job or its namespace has gone.
const deletionRecheck = 5 * time.Second

const maxLiveNamespaces = 1024

// notPassedOnError holds one of the causes in deletion_decide.go.
type notPassedOnError string

func (e notPassedOnError) Error() string { return string(e) }

// followDeletions removes the deleted shadows of a remote pod, but for one that waits for that pod to go. It needs no remote for the first.
func (c *Controller) followDeletions(ctx context.Context, key types.NamespacedName) (err error) {
	for _, d := range c.deletions.of(key) {
		if d.ignored == "" {
			waits, passErr := c.passOn(ctx, key, d)
			if why, ignored := errors.AsType[notPassedOnError](passErr); ignored {
				c.deletions.ignore(key, d.shadow, string(why))
			} else if waits || passErr != nil {
				err = cmp.Or(err, passErr)
				continue
			}
		}
		err = cmp.Or(err, c.finishDeletion(ctx, key, d.shadow))
	}
	return err
}

// passOn deletes the pod behind a shadow that a person has deleted, and reports whether that is still to go.
func (c *Controller) passOn(ctx context.Context, key types.NamespacedName, d deletion) (waits bool, err error) {
	shadow, original, seesRemote := d.shadow, c.originals.Get(key), c.seesAllPods(key.Namespace)
	if hasGone := original == nil || !shows(shadow, original); hasGone && seesRemote {
		return false, nil
	}
	if c.wentWithNamespace(key) {
		return false, nil
	}
	owner, known := c.ownerOf(shadow)
	hasNoJob, jobIsGoing := known && owner == nil, owner != nil && owner.GetDeletionTimestamp() != nil
	if hasNoJob || jobIsGoing {
		return false, notPassedOnError(jobNotFound)
	}
	if !seesRemote {
		return true, c.awaitRemote(ctx, key, shadow, owner)
	}
	// The shadow's owner and annotations are a user's to write. Only the pod's own owners say whose it is.
	job, err := c.jobOf(ctx, original)
	if err != nil {
		return true, c.reportOnNode(err)
	}
	if job == nil && !known {
		c.queue.AddAfter(key, jobRecheck)
		return true, nil
	}
	if job == nil || !podindex.IsShadow(shadow, original, job) {
		return false, notPassedOnError(jobNotFound)
	}
	c.link(key)
	if !needsDelete(shadow, original, d.wasGraceful) {
		return true, nil
	}
	if why := whyNotMeant(shadow, original); why != "" {
		return false, notPassedOnError(why)
	}
	if err := c.checkNamespace(ctx, shadow); err != nil {
		return true, err
	}
	return true, c.deleteOriginal(ctx, shadow, original, job)
}

// ownerOf returns the job that a shadow names as its controller, or nil. known is false while the caches cannot tell.
func (c *Controller) ownerOf(shadow *corev1.Pod) (job *unstructured.Unstructured, known bool) {
	owner := metav1.GetControllerOfNoCopy(shadow)
	jobs := c.kindOf(owner)
	if jobs == nil {
		return nil, true
	}
	found, known := jobs.Job(types.NamespacedName{Namespace: shadow.Namespace, Name: owner.Name}, owner.UID)
	return found.Host, known
}

func (c *Controller) awaitRemote(ctx context.Context, key types.NamespacedName, shadow *corev1.Pod, job *unstructured.Unstructured) error {
	c.queue.AddAfter(key, deletionRecheck)
	if err := c.recheckNamespace(ctx, shadow); err != nil {
		return err
	}
	if problem := c.options.Health.Problem(); problem != nil && job != nil {
		c.explain(job, fault.RemoteUnreachable, "", fmt.Sprintf("the deletion of its pod %q waits for the remote: %v", shadow.Name, problem))
	}
	return nil
}

// recheckNamespace is checkNamespace for deletions that only wait. They share a read, as a thousand may wait out one outage.
func (c *Controller) recheckNamespace(ctx context.Context, shadow *corev1.Pod) error {
	if _, wasThere := c.liveNamespaces.Get(shadow.Namespace); wasThere {
		return nil
	}
	err := c.checkNamespace(ctx, shadow)
	if err == nil {
		c.liveNamespaces.Add(shadow.Namespace, struct{}{}, deletionRecheck)
	}
	return err
}

// checkNamespace reads live, since the namespace controller names a propagation policy just as kubectl does.
func (c *Controller) checkNamespace(ctx context.Context, shadow *corev1.Pod) error {
	namespace, err := c.options.Host.Core.CoreV1().Namespaces().Get(ctx, shadow.Namespace, metav1.GetOptions{})
	if cluster.IsGone(err, shadow.Namespace) || err == nil && namespace.DeletionTimestamp != nil {
		return notPassedOnError(noNamespace)
	}
	return err
}

func (c *Controller) deleteOriginal(ctx context.Context, shadow, original *corev1.Pod, job *unstructured.Unstructured) error {
	remote, grace := c.options.Remote, graceOf(shadow)
	err := remote.Pods().Delete(ctx, original, &grace)
	if err == nil {
		message := fmt.Sprintf("its pod on remote %q is deleted, with a grace period of %d s", remote.Name, grace)
		if grace > 0 {
			message += "; the shadow goes when the pod has. If the pod's node is dead, only --force ends that wait"
		}
		c.options.Events.Note(shadow, "DeletionSent", message)
		return nil
	}
	f := fault.As(remote.Fault(err, "deleting", "pods", original.Namespace))
	if f.Terminal || apierrors.IsForbidden(err) {
		return notPassedOnError(f.Message)
	}
	c.explain(job, f.Reason, "", fmt.Sprintf("the deletion of its pod %q is tried again: %s", original.Name, f.Message))
	return f
}

// finishDeletion removes a deleted shadow, unless it has gone or only somebody else's finalizer holds it.
func (c *Controller) finishDeletion(ctx context.Context, key types.NamespacedName, shadow *corev1.Pod) error {
	if !c.isCached(shadow) {
		// While its pod may run, explainDeletions has yet to tell the job.
		original, isKnown := c.originals.Get(key), c.originals.State(key.Namespace).Listed || c.seesAllPods(key.Namespace)
		if hasGone := original == nil || !shows(shadow, original); hasGone && isKnown {
			c.deletions.forget(key, shadow)
		}
		return nil
	}
	stalled, recheck := cluster.DeletionStalled(shadow, c.options.Host.Now())
	if recheck > 0 {
		c.queue.AddAfter(key, recheck)
	}
	if isUnderWay := graceOf(shadow) == 0 && !marks.HasShadowFinalizer(shadow); isUnderWay && !stalled {
		return nil
	}
	return c.options.Host.DeleteShadow(ctx, shadow)
}

func (c *Controller) isCached(shadow *corev1.Pod) bool {
	held := c.options.HostPods.Get(cluster.Key(shadow))
	return held != nil && held.UID == shadow.UID
}

// explainDeletions tells a job why its pod runs on, or reports that the pod is to go. A forged shadow does neither to another's job.
func (c *Controller) explainDeletions(original *corev1.Pod, job *unstructured.Unstructured) (isToGo bool) {
	key := cluster.Key(original)
	for _, d := range c.deletions.of(key) {
		isOwn := podindex.IsShadow(d.shadow, original, job)
		if d.ignored == "" {
			isToGo = isToGo || isOwn
			continue
		}
		if isOwn && kinds.PodOutcome(original) == kinds.Unfinished {
			c.unshown.Delete(original.UID)
			c.explain(job, "DeletionIgnored", d.ignored, fmt.Sprintf("the shadow of its pod %q was deleted, and the pod runs on: %s", original.Name, d.ignored))
		}
		if !c.isCached(d.shadow) {
			c.deletions.forget(key, d.shadow)
		}
	}
	return isToGo
}

type explanation struct {
	job    types.UID
	reason fault.Reason
	cause  string
}

func (c *Controller) explain(job *unstructured.Unstructured, reason fault.Reason, cause, message string) {
	key := explanation{job.GetUID(), reason, cause}
	if _, told := c.explained.Get(key); !told {
		c.explained.Add(key, struct{}{}, explainEvery)
		c.options.Events.Warn(job, reason, message)
	}
}

// noteFound remembers the pods that a term finds at its start, until it knows whether they have shadows.
func (c *Controller) noteFound(original *corev1.Pod, gone bool) {
	if gone {
		c.unshown.Delete(original.UID)
	} else if !c.originals.State(original.Namespace).Listed && kinds.PodOutcome(original) == kinds.Unfinished {
		c.unshown.Store(original.UID, true)
	}
}

// noteRestored is all that can be said of a deletion by force while farnode was down, which leaves no trace.
func (c *Controller) noteRestored(original *corev1.Pod, job *unstructured.Unstructured) {
	if _, hadNone := c.unshown.LoadAndDelete(original.UID); hadNone {
		c.options.Events.Note(job, "ShadowRestored", "a pod of it had no shadow when farnode started, and has one now. "+
			"If you deleted that shadow by force meanwhile, its pod runs on: delete it again")
	}
}

// dropFalseEvidence is for a shadow whose finalizer a webhook of the host has removed, which the managed fields do not show either.
// Any deletion of it would pass for a person's.
func (c *Controller) dropFalseEvidence(ctx context.Context, shadow *corev1.Pod) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"managedFields":[{}]}}`, shadow.ResourceVersion)
	_, err := c.options.Host.Pods().Patch(ctx, shadow, types.MergePatchType, patch)
	return err
}
