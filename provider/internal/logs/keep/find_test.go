package keep

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARequestMeansTheRunThatAKubeletWouldShow(t *testing.T) {
	type state = corev1.ContainerState
	var (
		none    state
		running = state{Running: &corev1.ContainerStateRunning{}}
		waiting = state{Waiting: &corev1.ContainerStateWaiting{}}
		exited  = state{Terminated: &corev1.ContainerStateTerminated{ContainerID: "containerd://1"}}
		lost    = state{Terminated: &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(epoch)}}
		madeUp  = state{Terminated: &corev1.ContainerStateTerminated{}}
	)
	for name, c := range map[string]struct {
		state, last                         state
		restarts, newest, current, previous int32
	}{
		"a first run":                      {exited, none, 0, 0, 0, -1},
		"restarted":                        {running, exited, 2, 2, 2, 1},
		"the current run is not kept":      {running, exited, 2, 1, 2, 1},
		"lost while it ran":                {lost, exited, 2, 1, 2, 1},
		"backing off":                      {waiting, exited, 2, 2, 2, 2},
		"lost while backing off":           {madeUp, exited, 2, 2, 2, 2},
		"the status is behind":             {waiting, exited, 2, 3, 3, 2},
		"a restart that never was":         {madeUp, madeUp, 1, 0, 0, -1},
		"a container that the remote adds": {none, none, 0, 1, 1, 0},
	} {
		status := corev1.ContainerStatus{State: c.state, LastTerminationState: c.last, RestartCount: c.restarts}
		if current, previous := pickRun(status, c.newest, false), pickRun(status, c.newest, true); current != c.current || previous != c.previous {
			t.Errorf("%s: got runs %d and %d, want %d and %d", name, current, previous, c.current, c.previous)
		}
	}
}
