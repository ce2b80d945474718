package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestTheHostsOwnPodsMustNotBeStuckOnTheNode(t *testing.T) {
	pending := func(kind, reason string) []*corev1.Pod {
		pod := podOf(kind, "operator")
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Reason: reason}
		return []*corev1.Pod{pod}
	}
	expect(t, "warn: *never run: ns/operator-0; fix: *kubectl -n ns delete pod operator-0",
		judgeStrays(nodeWith(), pending("ReplicaSet", "NotForwarded"))...)
	expect(t, "", judgeStrays(nodeWith(), pending("DaemonSet", "NotForwarded"))...)
	expect(t, "", judgeStrays(nodeWith(), pending("ReplicaSet", "RemoteUnreachable"))...)

	roomy := nodeWith()
	roomy.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("100k")}
	expect(t, "warn: the node offers the host's scheduler room*upgrade", judgeStrays(roomy, nil)...)
}
