package usage

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

// podOf takes @10 for ten seconds after the epoch.
func podOf(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	text = regexp.MustCompile(`@(\d\d)`).ReplaceAllString(text, `"2030-01-01T00:00:${1}Z"`)
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestAPodRunsFromItsFirstContainerToItsLast(t *testing.T) {
	const runs, ran = "{state: {running: {startedAt: @20}}}", "{state: {terminated: {startedAt: @10, finishedAt: @15}}}"
	for status, want := range map[string]span{
		"phase: Pending, startTime: @01, containerStatuses: [{state: {waiting: {}}}]":                                {},
		"phase: Running, reason: NotForwarded":                                                                       {},
		"phase: Failed, startTime: @01":                                                                              {ended: true},
		"phase: Running, startTime: @01":                                                                             {start: at(1)},
		"phase: Running, startTime: @01, containerStatuses: [" + runs + "]":                                          {start: at(20)},
		"phase: Pending, initContainerStatuses: [" + runs + "]":                                                      {start: at(20)},
		"phase: Running, initContainerStatuses: [" + ran + "], containerStatuses: [" + runs + "]":                    {start: at(10), end: at(15)},
		"phase: Failed, initContainerStatuses: [" + ran + "], containerStatuses: [{state: {waiting: {}}}]":           {at(10), at(15), true, true},
		"phase: Failed, containerStatuses: [" + ran + ", " + runs + "]":                                              {at(10), at(15), true, false},
		"phase: Running, startTime: @01, containerStatuses: [{restartCount: 2, state: {running: {startedAt: @20}}}]": {start: at(1)},
		"phase: Running, containerStatuses: [{lastState: {terminated: {startedAt: @05, finishedAt: @06}}}]":          {start: at(5), end: at(6)},
		"phase: Failed, containerStatuses: [{state: {terminated: {reason: ContainerStatusUnknown, startedAt: @10, finishedAt: @50}}}]": {
			start: at(10), ended: true,
		},
		`phase: Failed, containerStatuses: [{state: {terminated: {startedAt: "1970-01-01T00:00:00Z", finishedAt: @50}}}]`: {ended: true},
	} {
		got := spanOf(podOf(t, "{status: {"+status+"}}"))
		if got.start, got.end = got.start.UTC(), got.end.UTC(); got != want {
			t.Errorf("%s: got %v, want %v", status, got, want)
		}
	}
}

func TestARunHasTheRequestsAndKindOfWhatRanOnTheRemote(t *testing.T) {
	const ended = ", status: {phase: Succeeded, containerStatuses: [{state: {terminated: {startedAt: @10, finishedAt: @15}}}]}}"
	for want, text := range map[string]string{
		"own Pod [{amd.com/gpu 2} {cpu 500} {memory 1024}]": `{metadata: {uid: own}, spec: {containers: [{resources: {limits: {cpu: 4},
  requests: {cpu: 500m, memory: 1Ki, ephemeral-storage: 1Gi, hugepages-2Mi: 2Mi, example.com/gpu: 2, kubernetes.io/batch: 1}}}]}`,
		"remote RayJob [{nvidia.com/gpu 1}]": fmt.Sprintf(`{metadata: {uid: own, ownerReferences: [{kind: RayJob, controller: true}],
  annotations: {%s: remote, %s: '{"c": {"requests": {"nvidia.com/gpu": "1"}}}'}}, spec: {schedulerName: %s, containers: [{name: c}]}`,
			marks.RemoteUIDAnnotation, marks.ResourcesAnnotation, marks.ShadowScheduler),
	} {
		r, _ := runOf(podOf(t, text+ended), "east", pool.Renames{"example.com/gpu": "amd.com/gpu"})
		slices.SortFunc(r.requests, func(a, b request) int { return strings.Compare(string(a.resource), string(b.resource)) })
		if got := fmt.Sprintf("%s %s %v", r.id, r.kind, r.requests); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPodCountsOnlyForTheNodeThatHoldsIt(t *testing.T) {
	for holder, want := range map[string]bool{"": true, "west": true, "east": false} {
		pod := podOf(t, "{spec: {nodeName: west}, status: {phase: Running, startTime: @01}}")
		pod.Annotations = map[string]string{marks.RecordAnnotation: marks.Record{Node: holder}.String()}
		if _, counts := runOf(pod, "west", nil); counts != want {
			t.Errorf("held by %q: got %v, want %v", holder, counts, want)
		}
	}
}
