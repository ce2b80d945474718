package translate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// PlaceholderPod returns a DaemonSet's pod as Ready, with no address and no container, saying that nothing runs.
// A pod that is not Ready uses up the DaemonSet's maxUnavailable, so that its rollouts update no real node,
// and one that is Pending sets off the usual alerts.
func PlaceholderPod(host *corev1.Pod, readySince metav1.Time) *corev1.Pod {
	pod := host.DeepCopy()
	status := &pod.Status
	status.Phase, status.Reason = corev1.PodRunning, string(fault.NotForwarded)
	status.Message = fmt.Sprintf("nothing runs: node %q stands for another cluster, and this pod is Ready only so that "+
		"its DaemonSet can roll out. To run it there, give the DaemonSet the nodeSelector %s", host.Spec.NodeName, marks.ClusterLabel)
	setCondition(status, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: host.CreationTimestamp})
	setCondition(status, corev1.PodCondition{
		Type: corev1.PodReady, Status: corev1.ConditionTrue, Reason: status.Reason, Message: status.Message, LastTransitionTime: readySince,
	})
	return pod
}

// IsReadyPlaceholder reports whether a pod still shows what PlaceholderPod gave it.
func IsReadyPlaceholder(host *corev1.Pod) bool {
	ready := condition(&host.Status, corev1.PodReady)
	return ready != nil && ready.Status == corev1.ConditionTrue && ready.Reason == string(fault.NotForwarded)
}
