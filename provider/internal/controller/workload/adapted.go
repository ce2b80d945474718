package workload

import (
	"context"
	"fmt"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// adaptingRules are the rules with the rewrites, overlays and plugins, which run within ctx.
func (o Options) adaptingRules(ctx context.Context) translate.Rules {
	rules := o.Rules()
	rules.Adapt = o.Adapter().Copy(ctx)
	return rules
}

// adjusted returns the copy with the status that the plugins make of its own. It is nil if there is nothing to mirror.
func (p *pass[T]) adjusted(asJSON func(T) (map[string]any, error), withStatus func(map[string]any) (T, error)) (T, error) {
	var none T
	adapter := p.Adapter()
	if len(adapter.Plugins) == 0 {
		return p.copy, nil
	}
	host, err := asJSON(p.host)
	if err != nil {
		return none, err
	}
	copied, err := asJSON(p.copy)
	if err != nil {
		return none, err
	}
	status, _ := copied["status"].(map[string]any)
	status, err = adapter.Status(p.ctx, host, status, func(status map[string]any) (bool, error) {
		view, err := withStatus(status)
		return err == nil && p.kind.outcome(view) != kinds.Unfinished, err
	})
	if err != nil {
		// A broken plugin must not hold up a deletion, nor lose the result of what is deleted.
		if p.host.GetDeletionTimestamp() != nil {
			return p.copy, nil
		}
		return none, err
	}
	view, err := withStatus(status)
	if ended := p.kind.outcome(p.host); err != nil || ended != kinds.Unfinished && ended != p.kind.outcome(view) {
		return none, err
	}
	return view, nil
}

func (c *controller[T]) warnOfHostServices(ctx context.Context, host T, addresses []translate.Address) {
	for _, address := range addresses {
		if c.IsHostService(ctx, address.Service, host) {
			c.Events.Warn(host, "HostAddress", fmt.Sprintf(
				"it names the host's Service %s, which remote %q may not reach; rewrites.addresses in farnode's config can replace it", address.Service, c.Remote.Name))
		}
	}
}
