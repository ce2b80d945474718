package bridge

import "context"

// learnTolerations comes before the webhook starts, which must know the default that it raises.
func (b *bridge) learnTolerations(ctx context.Context) {
	if err := b.tolerations.Learn(ctx, b.ownNamespace(), "farnode"); err != nil && ctx.Err() == nil {
		b.log.WithError(err).Debug("the host refuses the dry run that shows its default tolerations; farnode asks again in each pod's namespace")
	}
}
