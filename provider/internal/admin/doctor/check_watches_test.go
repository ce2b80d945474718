package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestASilentWatchOnTheHostIsAWarning(t *testing.T) {
	if found := judgeWatches(nodeWith()); len(found) > 0 {
		t.Errorf("a healthy node gets %v", found)
	}
	silent := corev1.NodeCondition{Type: marks.HostWatchesCurrent, Status: corev1.ConditionFalse, Message: "a watch of pods"}
	expect(t, "warn: a watch of pods", judgeWatches(nodeWith(silent))[0])
}
