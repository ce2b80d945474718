package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

func checkConditions(_ context.Context, d *Doctor) []Finding {
	return judgeConditions(d.node, d.installer())
}

// judgeConditions passes on what only the running farnode has seen.
func judgeConditions(node *corev1.Node, by installer) (findings []Finding) {
	if placement.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown {
		return nil
	}
	if c := placement.NodeCondition(node, marks.KindsWatched); c.Status == corev1.ConditionFalse {
		findings = append(findings, fail(c.Message, "apply the rules that the check of the host rights prints").named("kinds"))
	}
	if c := placement.NodeCondition(node, marks.RemoteNamespaceReady); c.Status == corev1.ConditionFalse {
		fix := "give farnode its Role there: "
		if c.Reason == string(fault.NamespaceDeleted) {
			fix = "once the namespace has gone, have it made again, and " + fix
		}
		findings = append(findings, fail(c.Message, fix+by.again(" --remote-context CONTEXT")).named("remote namespace"))
	}
	return findings
}
