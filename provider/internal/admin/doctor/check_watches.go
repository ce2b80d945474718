package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

func checkWatches(_ context.Context, d *Doctor) []Finding { return judgeWatches(d.node) }

// judgeWatches only warns, since farnode has opened the watch again and work goes on.
func judgeWatches(node *corev1.Node) []Finding {
	condition := placement.NodeCondition(node, marks.HostWatchesCurrent)
	if condition.Status != corev1.ConditionFalse {
		return nil
	}
	return []Finding{warn(condition.Message, "have whatever lies between farnode and the host's API server pass streamed responses on at once")}
}
