package doctor

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestADaemonSetsPodMustHoldUpNoRollout(t *testing.T) {
	pod := func(ready corev1.ConditionStatus, selector map[string]string) *corev1.Pod {
		p := podOf("DaemonSet", "logs")
		p.Spec.NodeSelector, p.Status.Conditions = selector, []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		return p
	}
	updated := func(nodes int32) *appsv1.DaemonSet {
		return &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{UpdatedNumberScheduled: nodes, DesiredNumberScheduled: 4}}
	}
	onDelete := updated(1)
	onDelete.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
	asks := map[string]string{marks.ClusterLabel: "east"}
	for _, c := range []struct {
		want string
		daemon
	}{
		{"ok: *runs nothing, and holds up no rollout: ns/logs", daemon{pod("True", nil), nil}},
		{"ok: *holds up no rollout: ns/logs", daemon{pod("False", nil), onDelete}},
		{"ok: with a pod on the remote*ns/logs", daemon{pod("True", asks), nil}},
		{"warn: the pod of ns/logs *holds up its rollout, which has updated 1 of 4*marks it Ready", daemon{pod("False", nil), updated(1)}},
		{"warn: *in its next rollout", daemon{pod("False", nil), updated(4)}},
		{"warn: *in its next rollout", daemon{pod("False", nil), nil}},
		{"warn: *kubectl -n ns describe pod logs-0", daemon{pod("False", asks), updated(4)}},
	} {
		expect(t, c.want, judgeDaemonSets(map[string]daemon{"ns/logs": c.daemon})...)
	}
	expect(t, "", judgeDaemonSets(nil)...)
}
