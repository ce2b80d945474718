package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOtherSchedulersAreNamedOnce(t *testing.T) {
	by := func(scheduler string) corev1.Pod { return corev1.Pod{Spec: corev1.PodSpec{SchedulerName: scheduler}} }
	expect(t, "ok: pods on the host name volcano, yunikorn; *mappings.schedulers",
		judgeSchedulers([]corev1.Pod{by("yunikorn"), by("volcano"), by("volcano")})...)
	expect(t, "", judgeSchedulers(nil)...)
}
