package translate

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// Interruption says whether a copy was deleted before it ended. Its outcome does not tell, since a program
// that exits 0 on SIGTERM has succeeded.
type Interruption int

// What a copy itself shows of that.
const (
	NotInterrupted Interruption = iota
	Interrupted
	ProbablyNotInterrupted
	ProbablyInterrupted
)

// IsSure reports whether no second witness is needed.
func (i Interruption) IsSure() bool { return i == NotInterrupted || i == Interrupted }

// Seems is the answer if there is no second witness.
func (i Interruption) Seems() bool { return i == Interrupted || i == ProbablyInterrupted }

// PodInterruption judges a pod, which must have its managed fields if it is being deleted.
func PodInterruption(pod *corev1.Pod) Interruption {
	if pod.DeletionTimestamp == nil {
		return NotInterrupted
	}
	disruption := DisruptionOf(pod)
	failedByPodGC := disruption != nil && disruption.Reason == "DeletionByPodGC"
	if kinds.PodOutcome(pod) == kinds.Unfinished || failedByPodGC || failedUnbound(pod) {
		return Interrupted
	}
	// Deletion raises the generation, and a kubelet reports on that only for a pod that still ran, or after it has restarted.
	observed := pod.Status.ObservedGeneration
	if observed > 0 && observed < pod.Generation {
		return NotInterrupted
	}
	deleted, finished := deletionTime(pod), LastFinish(pod)
	// The finish is by the node's clock, which may be ahead. It cannot be later than the API server stored it.
	if written := lastStatusWrite(pod, "kubelet"); !written.IsZero() && written.Before(finished) {
		finished = written
	}
	// Times are in whole seconds, and a cleaner may delete a pod in the second of its end.
	endedAfterDeletion := finished.After(deleted)
	// A kubelet that has stopped a pod writes its status and then deletes it again, which moves the time of the deletion.
	// One that has restarted writes the status of a pod that was deleted earlier.
	stoppedByKubelet := observed > 0 && !lastStatusWrite(pod, "kubelet").After(pod.DeletionTimestamp.Time)
	// A kubelet's own eviction ends a pod without deleting it.
	evicted := disruption != nil && disruption.Reason != corev1.PodReasonTerminationByKubelet && !disruption.LastTransitionTime.After(finished)
	// An eviction can mark a pod in the second in which it ends by itself. Had its kubelet stopped it, stoppedByKubelet would say so.
	if evicted && observed > 0 && disruption.LastTransitionTime.Time.Equal(finished) {
		evicted = false
	}
	if endedAfterDeletion || stoppedByKubelet || evicted || failedUnstarted(pod) {
		return Interrupted
	}
	return ProbablyNotInterrupted
}

// deletionTime returns when a pod's grace period began, or the zero time if it has not been deleted.
func deletionTime(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp == nil {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
}

// failedUnbound reports whether a pod has the bare end that the remote gives one which was deleted before it had a node.
func failedUnbound(pod *corev1.Pod) bool {
	isBare := pod.Status.Reason == "" && len(pod.Status.ContainerStatuses) == 0
	return pod.Spec.NodeName == "" && pod.Status.Phase == corev1.PodFailed && isBare
}

// failedUnstarted reports whether a pod's only end is the one that a kubelet makes up when it is deleted before its containers
// start. No time and no event shows that. A pod that the kubelet itself turned away or evicted has a reason.
func failedUnstarted(pod *corev1.Pod) bool {
	isMadeUp := func(c corev1.ContainerStatus) bool {
		return c.State.Terminated != nil && c.State.Terminated.Reason == "ContainerStatusUnknown"
	}
	return pod.Status.Reason == "" && LastFinish(pod).IsZero() && slices.ContainsFunc(pod.Status.ContainerStatuses, isMadeUp)
}

// KubeletStopped reports whether a pod's events show that its kubelet stopped a container for the pod's deletion.
func KubeletStopped(pod *corev1.Pod, events []corev1.Event) bool {
	// A deadline or a shortage stops containers too, and gives the pod a reason.
	return pod.Status.Reason == "" && slices.ContainsFunc(events, func(e corev1.Event) bool {
		isMainContainer := e.InvolvedObject.UID == pod.UID && strings.HasPrefix(e.InvolvedObject.FieldPath, "spec.containers{")
		return isMainContainer && e.Reason == "Killing" && strings.HasPrefix(e.Message, "Stopping container")
	})
}

// ResourceInterruption judges a custom resource, which must have its managed fields if it is being deleted.
func ResourceInterruption(copied metav1.Object, outcome kinds.Outcome) Interruption {
	deleted := copied.GetDeletionTimestamp()
	if deleted == nil {
		return NotInterrupted
	}
	switch written := lastStatusWrite(copied, ""); {
	case outcome == kinds.Unfinished:
		return Interrupted
	case written.After(deleted.Time):
		return ProbablyInterrupted
	case written.Before(deleted.Time) && !written.IsZero():
		return NotInterrupted
	default:
		return ProbablyNotInterrupted
	}
}

// HasStopped reports whether nothing of a pod runs, or ever will again. No clock can say that: a node that is silent may run it yet.
func HasStopped(pod *corev1.Pod) bool {
	if kinds.PodOutcome(pod) != kinds.Unfinished {
		return true
	}
	if pod.DeletionTimestamp == nil {
		return false
	}
	// A pod that is being deleted cannot be bound.
	neverBound := pod.Spec.NodeName == ""
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	mayRun := func(c corev1.ContainerStatus) bool { return c.State.Terminated == nil }
	allExited := len(statuses) > 0 && !slices.ContainsFunc(statuses, mayRun)
	graceIsOver := pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
	exitedForGood := allExited && graceIsOver
	return neverBound || exitedForGood
}

// DisruptionOf returns the condition that says why a pod is being stopped, or nil.
func DisruptionOf(pod *corev1.Pod) *corev1.PodCondition {
	if c := condition(&pod.Status, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue {
		return c
	}
	return nil
}

// LastFinish returns when the last of a pod's containers ended, or the zero time.
func LastFinish(pod *corev1.Pod) (last time.Time) {
	for _, c := range pod.Status.ContainerStatuses {
		if end := c.State.Terminated; end != nil && end.FinishedAt.After(last) {
			last = end.FinishedAt.Time
		}
	}
	return last
}

// lastStatusWrite returns when a manager, or any if that is empty, last changed a status, by the API server's clock.
func lastStatusWrite(object metav1.Object, manager string) (last time.Time) {
	for _, entry := range object.GetManagedFields() {
		isManager := manager == "" || entry.Manager == manager
		isStatus := entry.Subresource == "status" && entry.Time != nil
		if isManager && isStatus && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
