package shadow

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// follow passes on what a shadow can, and mirrors its pod. The status then says why any other change was held.
func (c *Controller) follow(ctx context.Context, shadow, original *corev1.Pod) error {
	held, err := c.debug(ctx, shadow, original)
	held = slices.Concat(held, translate.ShadowEdits(shadow, original))
	for _, change := range held {
		c.options.Events.Warn(shadow, translate.ChangeRefused, change.Message())
	}
	return cmp.Or(c.mirror(ctx, shadow, original, held...), err)
}

// debug adds the containers of kubectl debug to the remote's pod. It is the only edit that a shadow passes on.
// One that is held keeps back no other, and the error is for those that are worth another try.
func (c *Controller) debug(ctx context.Context, shadow, original *corev1.Pod) (held []translate.HeldChange, retry error) {
	for _, added := range translate.NewEphemeralContainers(shadow, original) {
		patched, err := c.addContainer(ctx, shadow, original, added)
		if err == nil {
			original = c.originals.Observe(patched)
			continue
		}
		why := fault.As(c.options.Remote.Fault(err, "patching", "pods/ephemeralcontainers", original.Namespace))
		if held = append(held, translate.HeldChange{Part: translate.EphemeralPart(added.Name), Why: why}); !why.Terminal {
			retry = why
		}
	}
	return held, retry
}

func (c *Controller) addContainer(ctx context.Context, shadow, original *corev1.Pod, added corev1.EphemeralContainer) (*corev1.Pod, error) {
	change, err := c.options.Rules().EphemeralContainer(shadow, original, added)
	if err != nil {
		return nil, err
	}
	if len(change.Needs) > 0 {
		return nil, fault.Refuse("a container that is added to a shadow cannot name a Secret or ConfigMap")
	}
	return c.options.Remote.Pods().Patch(ctx, original, types.StrategicMergePatchType, change.Object.Data, change.Object.Subresources...)
}
