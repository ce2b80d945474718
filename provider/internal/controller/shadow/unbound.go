package shadow

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// A webhook on the host may gate every new pod, as Kueue's does where a namespace has a default queue. The API refuses a pod
// with both a gate and a node, so such a shadow is made without a node, and then ungated and bound.
// A watch finds those, so that one is bound after a crash too. If its pod has gone by then, it is pruned like any other.

func (c *Controller) watchUnbound() {
	c.unbound = cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: c.options.Host.Pods().Source, LongWatch: true,
		Labels: marks.ShadowLabel + "=" + c.options.Rules().Config.NodeName, Fields: cluster.PodsOn(""),
		Transform: func(pod *corev1.Pod) bool {
			pod.ManagedFields = nil
			return marks.IsShadow(pod)
		},
		Index: func(pod *corev1.Pod) []string { return IndexKeys(c.options.Rules(), pod) },
	})
	c.unbound.OnChange(func(pod *corev1.Pod, _ bool) { c.queue.Add(originalKey(c.options.Rules(), pod)) })
}

// wasGated reports whether the host refused a new pod because its admission had put a gate beside the node name.
func wasGated(err error) bool {
	cause, found := apierrors.StatusCause(err, metav1.CauseTypeForbidden)
	return found && apierrors.IsInvalid(err) && cause.Field == "spec.nodeName"
}

// bindAll binds the unbound shadows of a remote pod, and reports whether there were any.
func (c *Controller) bindAll(ctx context.Context, original types.NamespacedName) (found bool, err error) {
	shadows := c.unbound.Indexed(original.String())
	for _, shadow := range shadows {
		err := c.bind(ctx, shadow)
		// Both answers mean that the cache is behind.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			f := fault.Wait(fault.NoShadow, "farnode cannot bind this shadow, so kubectl cannot reach its pod: %v", err)
			c.options.Events.Warn(shadow, f.Reason, f.Message)
			return true, f
		}
	}
	return len(shadows) > 0, nil
}

func (c *Controller) bind(ctx context.Context, shadow *corev1.Pod) error {
	patch, err := translate.UngateShadow(shadow)
	if err != nil {
		return err
	}
	shadow, err = c.options.Host.Pods().Patch(ctx, shadow, types.StrategicMergePatchType, patch)
	if err != nil || shadow.DeletionTimestamp != nil {
		return err
	}
	return c.options.Host.Bind(ctx, shadow, c.options.Rules().Config.NodeName)
}
