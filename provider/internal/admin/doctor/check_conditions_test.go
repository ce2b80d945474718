package doctor

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestWhatARunningFarnodeReportsOfKindsAndNamespacesFails(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
		{Type: marks.KindsWatched, Status: corev1.ConditionFalse, Message: "rayjobs"},
		{Type: marks.RemoteNamespaceReady, Status: corev1.ConditionFalse, Reason: "NamespaceDeleted"},
	}}}
	got := judgeConditions(node, installer{node: "east"})
	if len(got) != 2 || got[0].Result != Fail || got[0].Detail != "rayjobs" || !strings.Contains(got[1].Fix, "made again") {
		t.Errorf("got %+v", got)
	}
	node.Status.Conditions[0].Status = corev1.ConditionUnknown
	if got := judgeConditions(node, installer{node: "east"}); len(got) > 0 {
		t.Errorf("with no farnode to keep them current, got %+v", got)
	}
}
