package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheClusterAutoscalerMustFinishItsRounds(t *testing.T) {
	const recent, old = "2029-12-31 23:59:50.123456789 +0000 UTC", "2029-12-31 23:00:00 +0000 UTC"
	for _, c := range []struct{ want, updated, state string }{
		{"ok: *finished a round at 2029-12-31 23:59:50", recent, "Running"},
		{"warn: *finished no round since 2029-12-31 23:00:00", old, "Running"},
		{"warn: *Initializing since 2029-12-31 23:00:00", old, "Initializing"},
		{"skip: *has just started", recent, "Initializing"},
		{"skip: *does not say when", "", "Running"},
	} {
		status := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{autoscalerUpdated: c.updated}},
			Data:       map[string]string{"status": "autoscalerStatus: " + c.state + "\n"},
		}
		expect(t, c.want, judgeAutoscaler(status, today))
	}
}
