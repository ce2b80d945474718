package bridge

import (
	"context"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/controller/hostquota"
	"github.com/farnode/farnode/provider/internal/placement"
)

// wireHostQuota adds the controller even with host.enforceQuota off, so that the node's earlier charges go.
func (b *bridge) wireHostQuota(ctx context.Context, t *term, policy *placement.Policy, l leadership) *hostquota.Controller {
	var jobs []hostquota.Jobs
	for _, hosts := range t.hostResources {
		jobs = append(jobs, hostquota.Jobs{Definition: hosts.Definition, Cache: hosts.Cache})
	}
	quotas := hostquota.New(ctx, hostquota.Options{
		Config: policy.Config(), Rewrites: func() config.Rewrites { return b.latest.Load().Rewrites }, Policy: policy, Lease: l.lease,
		Host: b.host, Node: t.node, Waitlist: t.waitlist, Events: t.events, Jobs: jobs,
	})
	t.add("HostQuota", quotas)
	return quotas
}
