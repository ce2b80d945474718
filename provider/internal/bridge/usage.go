package bridge

import (
	"context"
	"slices"

	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/controller/usage"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// wireUsage has the term count what its work uses.
func (b *bridge) wireUsage(ctx context.Context, t *term, shadows *shadow.Controller) {
	t.usage = usage.New(ctx, usage.Options{
		Meter: b.meter, NodeName: b.latest.Load().NodeName, HostPods: t.hostPods, RemoteClock: b.remote.Clock(),
		Renames: func() pool.Renames { return pool.RenamesOf(b.latest.Load().Rewrites) },
		Sight: func() usage.Sight {
			isBehind := func(r *workload.Resources) bool { return !r.SeesRemote() }
			seesPods := t.anchors.IsCurrent() && t.pods.SeesRemote() && shadows.SeesRemote()
			return usage.Sight{
				// One failed probe is no outage yet, but leaves no round trip.
				Reachable: t.health.Problem() == nil && t.health.RoundTrip() > 0 && t.hostPods.IsCurrent(),
				Synced:    seesPods && t.workloadsAreListed() && !slices.ContainsFunc(t.resources, isBehind),
				Idle:      t.pods.Depth()+shadows.Depth() == 0,
			}
		},
	})
	b.metrics.ExpectKind(kinds.PodKind)
	for _, r := range t.resources {
		b.metrics.ExpectKind(r.Definition().Resource.Kind)
	}
}
