package translate

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestWhetherADeletionCutAPodShort(t *testing.T) {
	const deleted = `metadata: {generation: 3, deletionTimestamp: "2026-01-01T00:00:40Z", deletionGracePeriodSeconds: 30}`
	finished := func(at string) string {
		return `{` + deleted + `, status: {phase: Succeeded, containerStatuses: [{state: {terminated: {finishedAt: "2026-01-01T00:00:` + at + `Z"}}}]}}`
	}
	for text, want := range map[string]bool{
		`{status: {phase: Running}}`:                                           false,
		`{` + deleted + `, status: {phase: Running, observedGeneration: 2}}`:   true,
		`{` + deleted + `, status: {phase: Succeeded, observedGeneration: 3}}`: true,
		`{` + deleted + `, status: {phase: Succeeded, observedGeneration: 2}}`: false,
		finished("09"): false,
		finished("10"): true,
	} {
		checkSame(t, text, Interrupted(fromYAML[corev1.Pod](t, text)), want)
	}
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
