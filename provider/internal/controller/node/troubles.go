package node

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// Namespaces says which of the remote's have been deleted.
func (n *Node) Namespaces() *namespaces.Tracker { return n.options.Namespaces }

// IsRead reports whether this term has learnt what the last one left on the Node, or that there is none.
func (n *Node) IsRead() bool { return n.cache.State(metav1.NamespaceAll).Listed }

// conditionFunc returns a condition with the time since which it has had that status.
type conditionFunc = func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason, message string) corev1.NodeCondition

// troubles returns the conditions that hold up some of the node's work, and that it has only while they do.
func (o observed) troubles(condition conditionFunc) (conditions []corev1.NodeCondition) {
	if report := o.namespaces; report.Reason != "" {
		conditions = append(conditions, condition(marks.RemoteNamespaceReady, corev1.ConditionFalse, report.Reason, report.Message))
	}
	if unwatched := o.offer.Unwatched; len(unwatched) > 0 {
		message := fmt.Sprintf("farnode may not watch %s on the host, so it sees no such job; farnode doctor prints the rules", strings.Join(unwatched, ", "))
		conditions = append(conditions, condition(marks.KindsWatched, corev1.ConditionFalse, "Forbidden", message))
	}
	return conditions
}

// removeConditions takes off the Node those that it should have no more. virtual-kubelet removes only what it has
// patched in itself, and so not one that the Node was created with.
func (n *Node) removeConditions(ctx context.Context, actual, desired *corev1.Node) error {
	var removals []string
	for _, kind := range removableConditions {
		if placement.NodeCondition(actual, kind).Status != "" && placement.NodeCondition(desired, kind).Status == "" {
			removals = append(removals, fmt.Sprintf(`{"type":%q,"$patch":"delete"}`, kind))
		}
	}
	if len(removals) == 0 {
		return nil
	}
	patch := fmt.Appendf(nil, `{"status":{"conditions":[%s]}}`, strings.Join(removals, ","))
	_, err := n.options.Host.Unthrottled.CoreV1().Nodes().Patch(ctx, actual.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
