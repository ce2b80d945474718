package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestTheJobsThatHoldADrainAreNamed(t *testing.T) {
	shadow := func(job string, phase corev1.PodPhase) *corev1.Pod {
		pod := podOf("RayJob", job)
		pod.Spec.SchedulerName, pod.Status.Phase = marks.ShadowScheduler, phase
		return pod
	}
	harmless := []*corev1.Pod{shadow("done", corev1.PodSucceeded), podOf("Job", "plain")}
	running := append([]*corev1.Pod{shadow("train", corev1.PodRunning), shadow("train", corev1.PodPending)}, harmless...)
	cordoned := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
	expect(t, "ok: a drain would wait for RayJob ns/train;", judgeDrain(nodeWith(), running)...)
	expect(t, "warn: *hold a drain: RayJob ns/train; fix: wait", judgeDrain(cordoned, running)...)
	expect(t, "", judgeDrain(cordoned, harmless)...)
}
