package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAFieldThatTheRemoteDropsIsNamed(t *testing.T) {
	sent := podWith(t, "{hostUsers: false, containers: [{name: main}]}")
	kept := &corev1.Pod{Spec: *sent.Spec.DeepCopy()}
	kept.Spec.HostUsers, kept.Spec.DNSPolicy = nil, corev1.DNSClusterFirst
	checkSame(t, "dropped", DroppedFields(sent, kept), []string{"spec.hostUsers"})
}
