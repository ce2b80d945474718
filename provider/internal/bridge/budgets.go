package bridge

import (
	"context"

	"github.com/farnode/farnode/provider/internal/controller/budgets"
	"github.com/farnode/farnode/provider/internal/marks"
)

func (b *bridge) wireBudgets(ctx context.Context, t *term, l leadership) {
	t.add(marks.BudgetKind, budgets.New(ctx, budgets.Options{
		Rules: b.rules, Lease: l.lease, Host: b.host, Remote: b.remote, Health: t.health, Anchors: t.anchors, Events: t.events,
		HostPods: t.hostPods, Index: b.index,
	}))
}
