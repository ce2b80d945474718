package translate

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyAKubeletsConditionsComeFromTheRemote(t *testing.T) {
	const disrupted = `conditions: [{type: DisruptionTarget, status: "True"}]`
	for status, want := range map[string]string{
		`{conditions: [{type: Ready, status: "True"}, {type: own, status: "False"}]}`:    "own=True Ready=True PodScheduled=True",
		`{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`:   "own=True PodScheduled=False",
		`{conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]}`: "own=True PodScheduled=True",
		`{phase: Running, ` + disrupted + `}`:                                            "own=True PodScheduled=True",
		`{phase: Failed, ` + disrupted + `}`:                                             "own=True DisruptionTarget=True PodScheduled=True",
		`{phase: Failed}`:                                                                "own=True",
	} {
		host := fromYAML[corev1.Pod](t, `status: {conditions: [{type: own, status: "True"}]}`)
		var got []string
		for _, c := range eastRules().Mirrored(host, fromYAML[corev1.Pod](t, "status: "+status)).Status.Conditions {
			got = append(got, string(c.Type)+"="+string(c.Status))
		}
		checkSame(t, status, strings.Join(got, " "), want)
	}
}

func TestAPodIsReadyOnlyOnceTheHostsReadinessGatesAreOpen(t *testing.T) {
	remote := fromYAML[corev1.Pod](t, `status: {conditions: [{type: Ready, status: "True"}]}`)
	for gate, want := range map[string]corev1.ConditionStatus{
		``: corev1.ConditionFalse, `{type: lb, status: "False"}`: corev1.ConditionFalse, `{type: lb, status: "True"}`: corev1.ConditionTrue,
	} {
		host := fromYAML[corev1.Pod](t, "{spec: {readinessGates: [{conditionType: lb}]}, status: {conditions: ["+gate+"]}}")
		checkSame(t, gate, condition(&eastRules().Mirrored(host, remote).Status, corev1.PodReady).Status, want)
	}
}

func TestALateWordFromTheHostsSchedulerIsTakenBack(t *testing.T) {
	want := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}
	for _, status := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse} {
		late := corev1.PodCondition{Type: corev1.PodScheduled, Status: status, Reason: corev1.PodReasonUnschedulable, Message: "0/2 nodes"}
		host := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{late}}}
		for _, pod := range []*corev1.Pod{eastRules().Mirrored(host, &corev1.Pod{}), FailedPod(host, "", "", time.Now())} {
			if got := pod.Status.Conditions[0]; got != want {
				t.Errorf("after %v: got %v, want %v", late, got, want)
			}
		}
	}
}
