package translate

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestAnInterruptedPodShowsHowItsCopyEndedAndWhy(t *testing.T) {
	host := fromYAML[corev1.Pod](t, `{spec: {containers: [{name: a}]}, status: {phase: Running, conditions: [{type: Ready, status: "True"}],
  containerStatuses: [{name: a, state: {running: {}}}]}}`)
	copied := fromYAML[corev1.Pod](t, `status: {phase: Succeeded, containerStatuses: [{name: a, state: {terminated: {exitCode: 0, message: saved}}}],
  conditions: [{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI, message: drained}]}`)

	stopping := StoppingPod(host, copied, "stopping", time.Time{}).Status
	checkSame(t, "while it stops", []any{stopping.Phase, stopping.Message, stopping.Conditions[0].Status, stopping.ContainerStatuses},
		[]any{corev1.PodRunning, "stopping: drained", corev1.ConditionFalse, host.Status.ContainerStatuses})

	pod := eastRules().InterruptedPod(host, copied, "deleted", time.Time{})
	checkSame(t, "the end", []any{pod.Status.Phase, pod.Status.Reason, pod.Status.Message, DisruptionOf(pod).Reason},
		[]any{corev1.PodFailed, LostReason, "deleted: drained", "EvictionByEvictionAPI"})
	checkSame(t, "the container", pod.Status.ContainerStatuses[0].State, copied.Status.ContainerStatuses[0].State)
}

func TestALostPodIsDisruptedAndHasNothingLeftRunningOrReady(t *testing.T) {
	host := fromYAML[corev1.Pod](t, `status: {phase: Running, conditions: [{type: Ready, status: "True"}],
  containerStatuses: [{name: a, ready: true, state: {running: {}}}, {name: b, state: {terminated: {exitCode: 3}}}]}`)
	const at = `"2026-01-01T00:00:00Z"`
	want := fromYAML[corev1.PodStatus](t, `{phase: Failed, reason: NodeShutdown, message: gone, conditions: [
  {type: Ready, status: "False", reason: PodFailed, lastTransitionTime: `+at+`}, {type: PodScheduled, status: "True"},
  {type: DisruptionTarget, status: "True", reason: TerminationByKubelet, message: gone, lastTransitionTime: `+at+`}], containerStatuses: [
  {name: a, started: false, state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown, message: gone, finishedAt: `+at+`}}},
  {name: b, state: {terminated: {exitCode: 3}}}]}`)
	checkSame(t, "status", LostPod(host, "gone", time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)).Status, *want)
}

func TestAWaitingPodSaysWhyInPodScheduledUntilItHasACopy(t *testing.T) {
	const at = `"2026-01-01T00:00:00Z"`
	host := fromYAML[corev1.Pod](t, `{metadata: {creationTimestamp: `+at+`}, status: {conditions: [{type: PodScheduled, status: "True"}]}}`)
	waiting := WaitingPod(host, "QuotaFull", "no room")
	checkSame(t, "status", waiting.Status, *fromYAML[corev1.PodStatus](t, `{reason: QuotaFull, message: no room,
  conditions: [{type: PodScheduled, status: "False", reason: QuotaFull, message: no room, lastTransitionTime: `+at+`}]}`))
	checkSame(t, "with a copy", eastRules().Mirrored(waiting, &corev1.Pod{}).Status.Conditions,
		[]corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: host.CreationTimestamp}})
}
