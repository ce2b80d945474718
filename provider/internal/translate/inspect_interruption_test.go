package translate

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func second(n int) string { return fmt.Sprintf(`"2026-01-01T00:00:%02dZ"`, n) }

func deletedAt(deleted, written int) string {
	return fmt.Sprintf(`metadata: {generation: 2, deletionTimestamp: %s, deletionGracePeriodSeconds: 0,
  managedFields: [{manager: kubelet, subresource: status, time: %s}]}`, second(deleted), second(written))
}

// The times are those that a kubelet of 1.34 leaves.
func TestWhetherADeletionCutAPodShort(t *testing.T) {
	pod := func(finished, deleted, written, observed int, conditions string) string {
		return fmt.Sprintf(`{%s, status: {phase: Succeeded, observedGeneration: %d, conditions: [%s],
  containerStatuses: [{state: {terminated: {finishedAt: %s}}}]}}`, deletedAt(deleted, written), observed, conditions, second(finished))
	}
	eviction := func(at int) string {
		return `{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI, lastTransitionTime: ` + second(at) + `}`
	}
	unstarted := func(reason string) string {
		return fmt.Sprintf(`{%s, status: {phase: Failed, reason: %q, observedGeneration: 2,
  containerStatuses: [{state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}]}}`, deletedAt(44, 47), reason)
	}
	for name, c := range map[string]struct {
		pod  string
		want Interruption
	}{
		"it is not being deleted":                       {`{status: {phase: Running}}`, NotInterrupted},
		"it still runs":                                 {`{` + deletedAt(44, 36) + `, status: {phase: Running}}`, Interrupted},
		"it never had a node":                           {`{` + deletedAt(44, 54) + `, status: {phase: Failed, observedGeneration: 2}}`, Interrupted},
		"it had ended":                                  {pod(35, 44, 37, 1, ""), NotInterrupted},
		"it had ended, and its kubelet restarted":       {pod(35, 44, 58, 2, ""), ProbablyNotInterrupted},
		"it was cleaned up at once, before a restart":   {pod(35, 35, 58, 2, ""), ProbablyNotInterrupted},
		"an older kubelet's was cleaned up at once":     {pod(35, 35, 35, 0, ""), ProbablyNotInterrupted},
		"its kubelet stopped it at once":                {pod(44, 44, 44, 2, ""), Interrupted},
		"it had ended when it was evicted":              {pod(35, 44, 58, 2, eviction(44)), ProbablyNotInterrupted},
		"it ended as it was evicted, before a restart":  {pod(44, 44, 58, 2, eviction(44)), ProbablyNotInterrupted},
		"it was evicted, and stopped at once":           {pod(44, 44, 44, 2, eviction(44)), Interrupted},
		"an older kubelet stopped it at once":           {pod(44, 44, 44, 0, eviction(44)), Interrupted},
		"its kubelet stopped it":                        {pod(46, 47, 46, 2, ""), Interrupted},
		"it had ended, on a node whose clock is ahead":  {pod(59, 44, 37, 0, ""), ProbablyNotInterrupted},
		"it was evicted later, and that clock is ahead": {pod(59, 44, 37, 0, eviction(44)), ProbablyNotInterrupted},
		"it was deleted by force":                       {pod(46, 44, 47, 2, ""), Interrupted},
		"it was evicted, and its status written again":  {pod(46, 47, 58, 2, eviction(44)), Interrupted},
		"it was deleted by force before its start":      {unstarted(""), Interrupted},
		"its kubelet had evicted it before its start":   {unstarted("Evicted"), ProbablyNotInterrupted},
		"an older kubelet's times do not tell":          {pod(46, 47, 46, 0, ""), ProbablyNotInterrupted},
	} {
		checkSame(t, name, PodInterruption(fromYAML[corev1.Pod](t, c.pod)), c.want)
	}
}

func TestOnlyTheStopOfAMainContainerForTheDeletionIsAWitness(t *testing.T) {
	pod := fromYAML[corev1.Pod](t, `metadata: {uid: a}`)
	for event, want := range map[string]bool{
		`{reason: Killing, message: Stopping container m, involvedObject: {uid: a, fieldPath: "spec.containers{m}"}}`:       true,
		`{reason: Killing, message: Stopping container m, involvedObject: {uid: b, fieldPath: "spec.containers{m}"}}`:       false,
		`{reason: Killing, message: Stopping container s, involvedObject: {uid: a, fieldPath: "spec.initContainers{s}"}}`:   false,
		`{reason: Killing, message: Container m failed a probe, involvedObject: {uid: a, fieldPath: "spec.containers{m}"}}`: false,
	} {
		checkSame(t, event, KubeletStopped(pod, []corev1.Event{*fromYAML[corev1.Event](t, event)}), want)
	}
}

func TestAJobsEndCountsOnlyIfItWasWrittenBeforeItsDeletion(t *testing.T) {
	for written, want := range map[int]Interruption{9: NotInterrupted, 10: ProbablyNotInterrupted, 11: ProbablyInterrupted} {
		copied := fromYAML[corev1.Pod](t, deletedAt(10, written))
		checkSame(t, fmt.Sprint("written at ", written), ResourceInterruption(copied, kinds.Succeeded), want)
		checkSame(t, "unfinished", ResourceInterruption(copied, kinds.Unfinished), Interrupted)
	}
}

func TestNoClockShowsThatAPodHasStopped(t *testing.T) {
	const bound = `, spec: {nodeName: a}`
	for text, want := range map[string]bool{
		`{status: {phase: Failed}}`:         true,
		`{` + deletedAt(0, 0) + `}`:         true,
		`{` + deletedAt(0, 0) + bound + `}`: false,
		`{` + deletedAt(0, 0) + bound + `, status: {containerStatuses: [{state: {running: {}}}]}}`:    false,
		`{` + deletedAt(0, 0) + bound + `, status: {containerStatuses: [{state: {terminated: {}}}]}}`: true,
	} {
		checkSame(t, text, HasStopped(fromYAML[corev1.Pod](t, text)), want)
	}
}
