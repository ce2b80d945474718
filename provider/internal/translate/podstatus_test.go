package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func TestADeletionIsObservedOnlyOnceTheCopyHasIt(t *testing.T) {
	r, host := eastRules(), podWith(t, `{containers: [{name: c}]}`)
	copied := must(r.Pod(host)).Object
	host.Generation, host.Status.ObservedGeneration, host.DeletionTimestamp = 3, 2, new(metav1.Now())
	copied.Generation, copied.Status.ObservedGeneration = 7, 7
	checkSame(t, "before", r.Mirrored(host, copied).Status.ObservedGeneration, 2)
	copied.Generation, copied.Status.ObservedGeneration, copied.DeletionTimestamp = 8, 8, host.DeletionTimestamp
	checkSame(t, "after", r.Mirrored(host, copied).Status.ObservedGeneration, 3)
}
