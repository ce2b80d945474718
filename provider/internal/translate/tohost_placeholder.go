package translate

import (
	corev1 "k8s.io/api/core/v1"
)

// PlaceholderPod returns a DaemonSet's pod as Ready, with no address and no container, saying that nothing runs.
// A pod that is not Ready uses up the DaemonSet's maxUnavailable, so that its rollouts update no real node,
// and one that is Pending sets off the usual alerts.
func PlaceholderPod(host *corev1.Pod, reason, message string) *corev1.Pod {
	pod := host.DeepCopy()
	pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodRunning, reason, message
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReady} {
		setCondition(&pod.Status, corev1.PodCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: host.CreationTimestamp,
		})
	}
	return pod
}
