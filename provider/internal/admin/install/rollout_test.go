package install

import (
	"cmp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARolloutSaysWhatHoldsItUp(t *testing.T) {
	podIn := func(state corev1.ContainerState) []corev1.Pod {
		return []corev1.Pod{{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "a", Image: "b", State: state}}}}}
	}
	done := appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2}
	surging := appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1, ReadyReplicas: 1}
	noImage := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "first\nlast\n"}}
	stopping, evicted := podIn(exited), podIn(exited)
	stopping[0].DeletionTimestamp, evicted[0].Status.Phase = &metav1.Time{}, corev1.PodFailed
	for _, c := range []struct {
		replicas int32
		status   appsv1.DeploymentStatus
		pods     []corev1.Pod
		cause    string
		hasFix   bool
	}{
		{2, done, stopping, "", false},
		{2, done, evicted, "", false},
		{0, done, nil, "the Deployment is scaled to 0", true},
		{3, done, nil, "farnode's pods are starting", false},
		{1, surging, nil, "the old pods serve until the new ones are ready", false},
		{2, done, podIn(noImage), "the host cannot pull the image b", true},
		{2, done, podIn(exited), "container a exits with code 1: last", true},
	} {
		deployment := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &c.replicas}, Status: c.status}
		got := cmp.Or(RolloutProblem(deployment, c.pods), &Problem{})
		if got.Cause != c.cause || (got.Fix != "") != c.hasFix {
			t.Errorf("got %+v, want %q, with a fix: %t", got, c.cause, c.hasFix)
		}
	}
}

func TestOnlyWhatNoWaitCuresCountsAsFailed(t *testing.T) {
	ended := func(code int32, reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}}
	}
	waits := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "why"}}
	}
	running, backOff := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, waits("CrashLoopBackOff")
	for name, c := range map[string]struct {
		now, last corev1.ContainerState
		restarts  int32
		cause     string
		outlook   Outlook
	}{
		"an error":               {now: ended(1, "Error", "farnode: bad\n"), cause: "code 1: farnode: bad", outlook: Failed},
		"a panic":                {now: backOff, last: ended(2, "Error", "log\npanic: oh\n\ngoroutine 1\n\tmain.go:1"), cause: "panic: oh", outlook: Failed},
		"no memory":              {now: ended(137, "OOMKilled", "leading"), cause: "OOMKilled", outlook: Failed},
		"a liveness probe":       {now: backOff, last: ended(0, "Completed", ""), cause: "code 0: Completed", outlook: Failed},
		"another try":            {now: running, last: ended(1, "Error", "bad"), cause: "bad"},
		"rights on their way":    {now: ended(1, "Error", "x is forbidden"), cause: "forbidden"},
		"rights that never come": {now: ended(1, "Error", "x is forbidden"), restarts: 1, cause: "forbidden", outlook: Failed},
		"no image":               {now: waits("ErrImagePull"), cause: ": why", outlook: Failed},
		"no Secret":              {now: waits("CreateContainerConfigError"), cause: "cannot be created: why", outlook: Stuck},
		"an exit for a restart":  {now: ended(0, "Completed", "")},
	} {
		got := cmp.Or(containerProblem(corev1.ContainerStatus{State: c.now, LastTerminationState: c.last, RestartCount: c.restarts}), &Problem{})
		if !strings.Contains(got.Cause, c.cause) || (got.Cause == "") != (c.cause == "") || got.Outlook != c.outlook {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
