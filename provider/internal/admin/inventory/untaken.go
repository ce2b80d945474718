package inventory

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
)

// ExplainByNodes says why no node takes the work that has no event for that, as in its first seconds or while no farnode runs.
func (i *Inventory) ExplainByNodes(ctx context.Context, workloads []Workload, nodes []corev1.Node, known []*kinds.Definition) {
	virtual := untaken.NodesOf(nodes)
	for at := range workloads {
		w := &workloads[at]
		ask, asks := w.ask(known)
		if !asks || w.Reason != notTaken {
			continue
		}
		// Whoever may list the Nodes learns nothing from a name, so in doubt a node counts.
		mayUse := func(n untaken.Node) bool {
			admits, err := n.Admits(ctx, w.Namespace, i.namespaceLabels)
			inDoubt := n.NamespaceSelector != nil && i.access.hides(namespacesResource)
			return admits || err != nil || inDoubt
		}
		if why := untaken.Explain(ask, virtual, mayUse); why != nil {
			w.Cause = Cause{string(why.Reason), why.Message, blocked}
		}
	}
}

func (w *Workload) ask(known []*kinds.Definition) (untaken.Ask, bool) {
	switch {
	case w.Pod != nil:
		return untaken.OfPod(w.Pod)
	case w.Resource != nil:
		return untaken.OfJob(w.Definition, w.Resource, known)
	default:
		return untaken.Ask{}, false
	}
}
