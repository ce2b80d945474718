package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestReachGoesByBothFarnodeAndThisMachine(t *testing.T) {
	reaches := corev1.NodeCondition{Type: marks.RemoteReachable, Status: corev1.ConditionTrue}
	fails := func(reason string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: marks.RemoteReachable, Status: corev1.ConditionFalse, Reason: reason, Message: reason}
	}
	answered, unanswered := remoteAttempt{sent: true}, remoteAttempt{sent: true, err: errNoRoute}
	unsent := remoteAttempt{err: errForbidden}
	for _, c := range []struct {
		node    *corev1.Node
		attempt remoteAttempt
		want    string
	}{
		{nodeWith(reaches), answered, "ok: the remote answers"},
		{nodeWith(reaches), unanswered, "warn: farnode reaches the remote, but this machine does not"},
		{nodeWith(reaches), unsent, "ok: farnode reaches the remote"},
		{nodeWith(fails("Timeout")), answered, "FAIL: farnode cannot reach*--remote-server"},
		{nodeWith(fails("x509")), answered, "FAIL: farnode cannot reach*the kubeconfig's CA"},
		{nodeWith(fails("Unauthorized")), answered, "FAIL: the remote turns farnode away"},
		{nodeWith(fails("Unauthorized")), unanswered, "FAIL: farnode cannot reach"},
		{nodeWith(fails("Unauthorized")), remoteAttempt{sent: true, err: errUnauthorized}, "ok: the remote answers"},
		{nodeWith(unserved, reaches), unanswered, "FAIL: the remote cannot be reached"},
		{nil, unsent, ""},
	} {
		expect(t, c.want, judgeReach(c.node, c.attempt, byJoin)...)
	}
}
