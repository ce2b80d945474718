package bridge

import (
	"cmp"
	"context"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/controller/policies"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/server/webhook"
)

// startWebhook serves the webhook for as long as the process lasts, so that neither a reload nor a failover interrupts it.
func (b *bridge) startWebhook(ctx context.Context, group *errgroup.Group) error {
	if !b.config.Webhook.Enabled {
		return nil
	}
	// Each replica needs an address of its own, and kubeletAPI.address may be a Service's.
	address := cmp.Or(os.Getenv("POD_IP"), b.config.KubeletAPI.Address)
	server, err := webhook.New(webhook.Options{
		Installation: b.installation, Address: address, Port: b.config.Webhook.Port,
		Policy: func() *placement.Policy { return b.newPolicy(b.latest.Load()) }, Definitions: b.definitions, Log: b.log,
		OutageGrace: func() time.Duration { return b.latest.Load().OutageGrace.Duration }, Tolerations: b.tolerations.Known,
	})
	if err != nil {
		return err
	}
	b.webhook.Store(server)
	group.Go(func() error { return server.Run(ctx) })
	return nil
}

func (b *bridge) newPolicy(c *config.Config) *placement.Policy {
	policy := placement.NewPolicy(c, b.namespaceLabels)
	policy.RemoteAccount = b.remote.Account
	return policy
}

func (b *bridge) resyncWebhook() {
	if server := b.webhook.Load(); server != nil {
		server.Resync()
	}
}

// leadWebhook removes what earlier processes registered and no longer serve.
func (b *bridge) leadWebhook(ctx context.Context) {
	if server := b.webhook.Load(); server != nil {
		server.DropDeadReplicas()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := webhook.Unregister(ctx, b.installation); err != nil {
		b.log.WithError(err).Warn("the webhook is off, but may still be registered on the host")
	}
}

// wirePolicies adds the controller that keeps the host's operators from the node's jobs.
func (b *bridge) wirePolicies(t *term, policy *placement.Policy) {
	options := policies.Options{Host: b.host, Installation: b.installation, Policy: policy, Enabled: b.definitions}
	for _, hosts := range t.hostResources {
		options.Definitions = append(options.Definitions, hosts.Definition)
		hosts.Cache.OnState(func() { t.policies.Resync() })
	}
	t.policies = policies.New(options)
	t.add("Policy", t.policies)
}
