package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestKindnetMustFindNoAddressToRouteBy(t *testing.T) {
	for _, c := range []struct {
		want    string
		kind    corev1.NodeAddressType
		kindnet bool
	}{
		{"FAIL: the host runs kindnet*addressType to Hostname", corev1.NodeInternalIP, true},
		{"ok: the host runs kindnet", corev1.NodeHostName, true},
		{"ok: its type is Hostname", corev1.NodeHostName, false},
		{"", corev1.NodeInternalIP, false},
	} {
		node := nodeWith()
		node.Status.Addresses = []corev1.NodeAddress{{Type: c.kind, Address: "10.244.0.5"}}
		expect(t, c.want, judgeAddress(node, c.kindnet)...)
	}
}
