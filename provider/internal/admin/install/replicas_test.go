package install

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodHasStoppedWhenItEndsOrItsGraceIsOver(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		phase    corev1.PodPhase
		deadline *metav1.Time
		want     bool
	}{
		"running":  {corev1.PodRunning, nil, false},
		"stopping": {corev1.PodRunning, &metav1.Time{Time: now.Add(time.Second)}, false},
		"overdue":  {corev1.PodRunning, &metav1.Time{Time: now.Add(-time.Second)}, true},
		"evicted":  {corev1.PodFailed, nil, true},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: c.deadline}, Status: corev1.PodStatus{Phase: c.phase}}
		if got := HasStopped(pod, now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
