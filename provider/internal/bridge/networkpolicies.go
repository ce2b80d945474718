package bridge

import (
	"context"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/controller/networkpolicies"
	"github.com/farnode/farnode/provider/internal/marks"
)

// wireNetworkPolicies adds to a term, after its network, the controller of the twins of the host's policies.
func (b *bridge) wireNetworkPolicies(ctx context.Context, t *term, c *config.Config, l leadership) *networkpolicies.Controller {
	twins := networkpolicies.New(ctx, networkpolicies.Options{
		Rules: b.rules, Lease: l.lease, Host: b.host, Remote: b.remote, Health: t.health, Anchors: t.anchors, Events: t.events,
		Ignore: c.NetworkPolicies.Ignore, Policies: t.hostPolicies, HostPods: t.hostPods, Jobs: t.hostResources, Relays: t.relayRoutes,
	})
	t.add(marks.NetworkPolicyKind, twins)
	return twins
}
