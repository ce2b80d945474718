package translate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// LostReason is the reason of a lost pod. Flyte charges no user retry for it.
const LostReason = "NodeShutdown"

// Interrupted reports whether a pod was deleted before it ended. Its phase does not tell, since
// one that exits 0 on SIGTERM ends as Succeeded.
func Interrupted(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp == nil {
		return false
	}
	disruption := condition(&pod.Status, corev1.DisruptionTarget)
	failedByPodGC := disruption != nil && disruption.Reason == "DeletionByPodGC"
	if kinds.PodOutcome(pod) == kinds.Unfinished || failedByPodGC {
		return true
	}
	// Deletion raises the generation, and a kubelet reports on it only for a pod that still ran.
	if pod.Status.ObservedGeneration > 0 {
		return pod.Status.ObservedGeneration >= pod.Generation
	}
	// Kubelets before 1.34 leave only times, in whole seconds. An end in the second of the deletion counts as an interruption.
	deleted := pod.DeletionTimestamp.Time
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		deleted = deleted.Add(-time.Duration(*grace) * time.Second)
	}
	for _, c := range pod.Status.ContainerStatuses {
		end := c.State.Terminated
		hasEndTime := end != nil && !end.FinishedAt.IsZero()
		if hasEndTime && !end.FinishedAt.Time.Before(deleted) {
			return true
		}
	}
	return false
}

// WaitingPod returns the host pod saying why it has no copy yet. It invents no container state,
// because Flyte fails a task on a waiting reason that it does not know.
func WaitingPod(host *corev1.Pod, reason, message string) *corev1.Pod {
	pod := host.DeepCopy()
	pod.Status.Reason, pod.Status.Message = reason, message
	// Flyte shows only this condition of a pending pod, and counts its timeout from this time.
	setCondition(&pod.Status, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: host.CreationTimestamp,
	})
	return pod
}

// FailedPod returns the host pod as Failed, with no container left running or ready.
func FailedPod(host *corev1.Pod, reason, message string, now time.Time) *corev1.Pod {
	pod := host.DeepCopy()
	status := &pod.Status
	status.Reason, status.Message = reason, message
	setCondition(status, scheduled(pod, &host.Status))
	at := metav1.NewTime(now)
	status.Phase = corev1.PodFailed
	lists := [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses}
	for _, list := range lists {
		for i := range list {
			c := &list[i]
			if c.State.Terminated != nil {
				continue
			}
			// These are a kubelet's words for a container that it cannot find.
			end := &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown", Message: message, FinishedAt: at}
			if c.State.Running != nil {
				end.StartedAt = c.State.Running.StartedAt
			}
			c.State = corev1.ContainerState{Terminated: end}
			c.Ready, c.Started = false, new(false)
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		if c := condition(status, kind); c != nil && c.Status == corev1.ConditionTrue {
			*c = corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "PodFailed", LastTransitionTime: at}
		}
	}
	return pod
}

// LostPod returns the host pod as one that its node failed, so that its controller tries again.
func LostPod(host *corev1.Pod, message string, now time.Time) *corev1.Pod {
	pod := FailedPod(host, LostReason, message, now)
	setCondition(&pod.Status, corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue,
		Reason: corev1.PodReasonTerminationByKubelet, Message: message, LastTransitionTime: metav1.NewTime(now),
	})
	return pod
}
