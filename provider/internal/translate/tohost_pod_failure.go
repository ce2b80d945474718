package translate

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

// LostReason is the reason of a lost pod. Flyte charges no user retry for it.
const LostReason = "NodeShutdown"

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
		switch c := condition(status, kind); {
		case c == nil:
		case c.Status == corev1.ConditionTrue:
			*c = corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "PodFailed", LastTransitionTime: at}
		case c.Reason == "PodCompleted":
			c.Reason = "PodFailed"
		}
	}
	return pod
}

// StoppingPod returns the host pod while its copy is being deleted. It is not ready, as a local one would not be.
// Its containers stay as they were, because Flyte takes one that has exited 0 for the task's success.
func StoppingPod(host, copied *corev1.Pod, message string, now time.Time) *corev1.Pod {
	pod := host.DeepCopy()
	pod.Status.Message = withCause(message, copied)
	if c := condition(&pod.Status, corev1.PodReady); c != nil && c.Status == corev1.ConditionTrue {
		*c = corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: string(fault.CopyStopping), LastTransitionTime: metav1.NewTime(now),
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

// InterruptedPod is LostPod for a copy that has stopped. It shows how the copy's containers ended, and why.
func (r Rules) InterruptedPod(host, copied *corev1.Pod, message string, now time.Time) *corev1.Pod {
	pod := LostPod(r.Mirrored(host, copied), withCause(message, copied), now)
	if cause := DisruptionOf(copied); cause != nil {
		shown := DisruptionOf(pod)
		shown.Reason, shown.Message = fault.Clip(cause.Reason, maxReason), fault.Clip(cause.Message, maxStatusText)
	}
	return pod
}

func withCause(message string, copied *corev1.Pod) string {
	if c := DisruptionOf(copied); c != nil {
		return fault.Clip(message+": "+cmp.Or(c.Message, c.Reason), maxStatusText)
	}
	return message
}
