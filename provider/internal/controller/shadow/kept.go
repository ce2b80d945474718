package shadow

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// A driver's shadow outlives its pod, since a log is kept only as long as its host pod.
//
// An operator may delete the pod before it reports the job's end, and farnode may see either first, or neither. So the shadow
// is kept unless there is a sign that the job goes on without it: a suspend, a hand-back, or a successor. No clock decides.

// maxKept bounds the kept shadows of one job. An operator may go on replacing the head of a job that has ended.
const maxKept = 32

// jobRecheck is how soon a shadow is looked at again whose job has changed, or cannot be read yet.
const jobRecheck = time.Second

// keptKey is the one of IndexKeys that the kept shadows of a job have.
func keptKey(job types.UID) string { return "kept:" + string(job) }

// fate is what becomes of a shadow whose pod has been deleted.
type fate string

const (
	fateDelete fate = "delete"
	fateKeep   fate = "keep"
	// fateWait leaves it as it is, until its job can be read.
	fateWait fate = "wait"
)

// departure is all that the fate of such a shadow depends on.
type departure struct {
	// isKept says that it is marked so already, and keptBefore how many of its job's shadows are.
	isKept     bool
	keptBefore int
	// kindFollowed is false once the job's plugin is off and its work has ended.
	kindFollowed bool
	isDriver     bool
	// jobKnown says that jobExists can be believed.
	jobKnown, jobExists bool
	// jobEnded says so of the host object or of its copy.
	jobEnded bool
	// jobStopped says that it is suspended, is being deleted, or has been handed back.
	jobStopped bool
	// hasSuccessor says that an unfinished pod of the job has the same role.
	hasSuccessor bool
}

func (d departure) fate() fate {
	switch {
	case !d.kindFollowed && d.isKept:
		// The host's garbage collector removes it with its job.
		return fateKeep
	case !d.isDriver && !d.isKept:
		return fateDelete
	case !d.jobKnown:
		return fateWait
	case !d.jobExists, !d.isKept && d.keptBefore >= maxKept:
		return fateDelete
	case !d.jobEnded && (d.jobStopped || d.hasSuccessor):
		return fateDelete
	default:
		return fateKeep
	}
}

// departureOf also returns the outcome that the host shows for the shadow's job.
func (c *Controller) departureOf(shadow *corev1.Pod, owner *metav1.OwnerReference) (departure, kinds.Outcome) {
	d := departure{isKept: marks.IsKept(shadow), keptBefore: c.options.HostPods.Count(keptKey(owner.UID))}
	jobs := c.kindOf(owner)
	if jobs == nil {
		return d, kinds.Unfinished
	}
	definition := jobs.Definition()
	role := definition.DriverRole(shadow.Labels)
	job, known := jobs.Job(types.NamespacedName{Namespace: shadow.Namespace, Name: owner.Name}, owner.UID)
	d.kindFollowed, d.isDriver, d.jobKnown, d.jobExists = true, role != "", known, job.Host != nil
	if !d.jobExists {
		return d, kinds.Unfinished
	}
	outcome := definition.Outcome(job.Host)
	d.jobEnded = outcome != kinds.Unfinished || job.CopyEnded
	d.jobStopped = job.CopyUID == "" || job.Host.GetDeletionTimestamp() != nil || translate.IsSuspended(job.Host)
	d.hasSuccessor = d.isDriver && slices.ContainsFunc(c.roots.originalsOf(job.CopyUID), func(key types.NamespacedName) bool {
		other := c.originals.Get(key)
		return isPresent(other) && kinds.PodOutcome(other) == kinds.Unfinished && definition.DriverRole(other.Labels) == role
	})
	return d, outcome
}

// keep gives an end to the shadow of a deleted pod if it is to stay, and reports whether it is.
func (c *Controller) keep(ctx context.Context, key types.NamespacedName, shadow *corev1.Pod) (stays bool, err error) {
	owner := metav1.GetControllerOfNoCopy(shadow)
	if owner == nil {
		return false, nil
	}
	switch d, outcome := c.departureOf(shadow, owner); d.fate() {
	case fateKeep:
		return true, c.writeStatus(ctx, shadow, c.options.Rules().KeptShadow(shadow, c.lastSeen(key, shadow), outcome, c.options.Host.Now()))
	case fateWait:
		c.queue.AddAfter(key, jobRecheck)
		return true, nil
	default:
		return false, nil
	}
}

// lastSeen returns the newest that this term has seen of a shadow's pod, or nil.
func (c *Controller) lastSeen(key types.NamespacedName, shadow *corev1.Pod) *corev1.Pod {
	if original := c.originals.Get(key); original != nil && shows(shadow, original) {
		return original
	}
	if last, found := c.departed.Get(types.UID(shadow.Annotations[marks.RemoteUIDAnnotation])); found {
		// A user may have written that annotation, so the pod must have had this very shadow.
		if last.shadow == shadow.UID {
			return last.original
		}
	}
	return nil
}

// departedPod is the last version of a pod that has been deleted, which no reconcile may have seen.
type departedPod struct {
	original *corev1.Pod
	shadow   types.UID
}

// noteDeparture must come before the index forgets the pod. It begins at the deletion, since
// a worker can find the pod gone from the cache before the cache has said so.
func (c *Controller) noteDeparture(original *corev1.Pod, gone bool) {
	if !gone && isPresent(original) {
		return
	}
	isDriver := slices.ContainsFunc(c.options.Jobs, func(jobs Jobs) bool { return jobs.Definition().DriverRole(original.Labels) != "" })
	if pair, found := c.options.Index.ByRemote(cluster.Key(original), original.UID); found && isDriver {
		c.departed.Set(original.UID, departedPod{original, pair.Host.UID})
	}
}

// requeueKept looks again at the kept shadows of a job. The delay spares a look for each change of a busy one.
func (c *Controller) requeueKept(job types.UID) {
	for _, shadow := range c.options.HostPods.Indexed(keptKey(job)) {
		c.queue.AddAfter(originalKey(c.options.Rules(), shadow), jobRecheck)
	}
}

// makeWay has kept shadows yield to a pod that is about to get its own: the one with its name, and the one whose role it takes.
// A pod of that name for another host namespace, as in a shared remote one, takes nothing.
func (c *Controller) makeWay(ctx context.Context, original *corev1.Pod, job *unstructured.Unstructured) error {
	holder := c.options.HostPods.Get(types.NamespacedName{Namespace: job.GetNamespace(), Name: original.Name})
	if holder != nil && marks.IsKept(holder) {
		if err := c.options.Host.DeleteShadow(ctx, holder); err != nil {
			return err
		}
	}
	c.requeueKept(job.GetUID())
	return nil
}
