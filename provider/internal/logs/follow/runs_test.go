package follow

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func podFrom(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	text = strings.NewReplacer("STARTED", `startedAt: "2026-01-01T00:00:00Z"`, "RUNNING", "state: {running: {}}").Replace(text)
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestTheRunsOfAPodAreThoseThatAKubeletServes(t *testing.T) {
	host := podFrom(t, "spec: {initContainers: [{name: i}], containers: [{name: c}], ephemeralContainers: [{name: e}]}")
	stages := map[stage]string{running: "running", ended: "ended", previous: "previous"}
	for status, want := range map[string][]string{
		"containerStatuses: [{name: c, state: {waiting: {}}}]":                                                                                      nil,
		"containerStatuses: [{name: c, state: {terminated: {reason: ContainerStatusUnknown}}}]":                                                     nil,
		"containerStatuses: [{name: c, state: {terminated: {containerID: a, reason: StartError}}}]":                                                 nil,
		"containerStatuses: [{name: injected, containerID: a, RUNNING}]":                                                                            nil,
		"containerStatuses: [{name: c, containerID: a, restartCount: -1, RUNNING}]":                                                                 nil,
		"ephemeralContainerStatuses: [{name: e, containerID: a, RUNNING}]":                                                                          {"e 0 a running"},
		"initContainerStatuses: [{name: i, state: {terminated: {containerID: a, STARTED}}}]":                                                        {"i 0 a ended"},
		"containerStatuses: [{name: c, restartCount: 2, lastState: {terminated: {containerID: a, STARTED}}}]":                                       {"c 2 a ended"},
		"containerStatuses: [{name: c, restartCount: 2, containerID: b, state: {waiting: {}}, lastState: {terminated: {containerID: a, STARTED}}}]": {"c 1 a ended"},
		"phase: Failed, containerStatuses: [{name: c, containerID: a, state: {running: {STARTED}}}]":                                                {"c 0 a ended"},
		"containerStatuses: [{name: c, restartCount: 2, containerID: b, RUNNING, lastState: {terminated: {containerID: a, STARTED}}}]": {
			"c 1 a previous", "c 2 b running",
		},
	} {
		var got []string
		for _, r := range runsOf(host, podFrom(t, "status: {"+status+"}")) {
			got = append(got, fmt.Sprintf("%s %d %s %s", r.Container, r.Restarts, r.id, stages[r.stage]))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}

func TestALaterStatusSaysWhatHasBecomeOfARun(t *testing.T) {
	r := run{id: "a", stage: ended}
	r.Container = "c"
	for status, want := range map[string]stage{
		"{name: c, containerID: a, RUNNING}":                                                             ended,
		"{name: c, state: {waiting: {}}}":                                                                ended,
		"{name: c, lastState: {terminated: {containerID: a}}}":                                           ended,
		"{name: c, restartCount: 1, containerID: b, RUNNING, lastState: {terminated: {containerID: a}}}": previous,
		"{name: c, restartCount: 1, lastState: {terminated: {containerID: b}}}":                          gone,
	} {
		if got := r.seenIn(podFrom(t, "status: {containerStatuses: ["+status+"]}")).stage; got != want {
			t.Errorf("%s: got stage %d, want %d", status, got, want)
		}
	}
}

func TestWhichContainersMayRestart(t *testing.T) {
	for spec, want := range map[string][2]bool{
		"restartPolicy: Never, containers: [{name: c}]":                            {false, false},
		"restartPolicy: OnFailure, containers: [{name: c}]":                        {false, true},
		"restartPolicy: Always, containers: [{name: c}]":                           {true, true},
		"restartPolicy: Always, initContainers: [{name: c}]":                       {false, true},
		"restartPolicy: Never, initContainers: [{name: c, restartPolicy: Always}]": {true, true},
	} {
		for exitCode := range want {
			pod := podFrom(t, fmt.Sprintf("{spec: {%s}, status: {containerStatuses: [{name: c, state: {terminated: {exitCode: %d}}}]}}", spec, exitCode))
			if got := mayRestart(pod, "c"); got != want[exitCode] {
				t.Errorf("%s, after exit code %d: got %t", spec, exitCode, got)
			}
		}
	}
}
