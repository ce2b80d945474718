package translate

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAKeptShadowShowsAFailureOnlyIfItIsThePodsOwn(t *testing.T) {
	type edit = func(*corev1.Pod)
	deletion := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	pod := func(edits ...edit) *corev1.Pod {
		p := &corev1.Pod{
			Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyOnFailure, Containers: []corev1.Container{{Name: "main"}}},
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
				ContainerStatuses: []corev1.ContainerStatus{
					{Name: "main", Ready: true, RestartCount: 2, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
				},
			},
		}
		for _, change := range edits {
			change(p)
		}
		return p
	}
	deleted := func(p *corev1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = &metav1.Time{Time: deletion.Add(30 * time.Second)}, new(int64(30))
	}
	exited := func(code int32, after time.Duration) edit {
		end := &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.NewTime(deletion.Add(after))}
		return func(p *corev1.Pod) {
			p.Status.ContainerStatuses[0].State, p.Status.ContainerStatuses[0].Ready = corev1.ContainerState{Terminated: end}, false
		}
	}
	backingOff := func(p *corev1.Pod) {
		c := &p.Status.ContainerStatuses[0]
		c.LastTerminationState, c.State = c.State, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	}
	failed := func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }
	evicted := func(p *corev1.Pod) {
		setCondition(&p.Status, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"})
	}
	const cleanedUp = "Succeeded/CleanedUp/0"
	for name, c := range map[string]struct {
		// before is the pod as its shadow shows it, and seen are its versions from its deletion on.
		before *corev1.Pod
		seen   []*corev1.Pod
		// want is the phase, the reason and the exit code while the job has not failed, and wantFailed once it has.
		want, wantFailed string
	}{
		"it still runs":           {pod(), []*corev1.Pod{pod(deleted)}, cleanedUp, cleanedUp},
		"the signal then ends it": {pod(), []*corev1.Pod{pod(deleted), pod(deleted, exited(143, time.Second), failed), nil}, cleanedUp, cleanedUp},
		"only that end is seen":   {pod(), []*corev1.Pod{pod(deleted, exited(143, time.Second), failed)}, cleanedUp, cleanedUp},
		"or only its container's": {pod(), []*corev1.Pod{pod(deleted, exited(137, 0))}, cleanedUp, cleanedUp},
		"it went unseen":          {pod(), []*corev1.Pod{nil}, cleanedUp, cleanedUp},
		"it was deleted by force": {pod(), []*corev1.Pod{pod()}, cleanedUp, cleanedUp},
		"it had failed":           {pod(exited(3, -time.Hour), failed), []*corev1.Pod{nil}, "Failed//3", "Failed//3"},
		"it had just failed":      {pod(), []*corev1.Pod{pod(deleted, exited(3, -time.Second), failed)}, "Failed//3", "Failed//3"},
		"its container had":       {pod(), []*corev1.Pod{pod(deleted, exited(3, -time.Second))}, "Succeeded/CleanedUp/3", "Failed/CleanedUp/3"},
		"it kept crashing":        {pod(exited(1, -time.Minute), backingOff), []*corev1.Pod{nil}, "Succeeded/CleanedUp/1", "Failed/CleanedUp/1"},
		"its node has gone":       {pod(failed, evicted), []*corev1.Pod{nil}, "Failed//137", "Failed//137"},
		"it is evicted":           {pod(), []*corev1.Pod{pod(deleted, evicted)}, "Succeeded/Disrupted/137", "Failed/Disrupted/137"},
		"and its real end comes late": {
			pod(), []*corev1.Pod{pod(deleted, evicted), pod(deleted, evicted, exited(143, 0), failed), nil},
			"Succeeded/Disrupted/143", "Failed/Disrupted/143",
		},
	} {
		rules := Rules{Config: &config.Config{NodeName: "east"}}
		shadow := rules.Mirrored(rules.Shadow(c.before, "ml", metav1.OwnerReference{}), c.before)
		check := func(want string) {
			t.Helper()
			s, main := shadow.Status, shadow.Status.ContainerStatuses[0]
			if main.State.Terminated == nil || main.Ready || kinds.IsPodReady(shadow) || main.RestartCount != 2 || !marks.IsKept(shadow) {
				t.Fatalf("%s: it has not ended rightly: %v", name, s)
			}
			if got := fmt.Sprintf("%s/%s/%d", s.Phase, s.Reason, main.State.Terminated.ExitCode); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
		for _, last := range c.seen {
			shadow = rules.KeptShadow(shadow, last, kinds.Unfinished, deletion)
		}
		check(c.want)
		if again := rules.KeptShadow(shadow, nil, kinds.Succeeded, deletion.Add(time.Hour)); !SamePodStatus(shadow, again) {
			t.Errorf("%s: a later look changes it to %v", name, again.Status)
		}
		shadow = rules.KeptShadow(shadow, nil, kinds.Failed, deletion)
		check(c.wantFailed)
	}
}
