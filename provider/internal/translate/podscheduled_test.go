package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestALateWordFromTheHostsSchedulerIsTakenBack(t *testing.T) {
	want := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}
	for _, status := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse} {
		late := corev1.PodCondition{Type: corev1.PodScheduled, Status: status, Reason: corev1.PodReasonUnschedulable, Message: "0/2 nodes"}
		host := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{late}}}
		if got := WaitingPod(host, "", "").Status.Conditions[0]; got != want {
			t.Errorf("after %v: got %v, want %v", late, got, want)
		}
	}
}
