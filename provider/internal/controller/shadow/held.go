package shadow

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/translate"
)

// warnIfHeld says on a shadow, and on its job, what keeps the pod from the remote's scheduler. That has no event of its own there.
func (c *Controller) warnIfHeld(shadow, original *corev1.Pod, job *unstructured.Unstructured) {
	hold, isHeld := translate.PodHold(original)
	if !isHeld {
		c.options.Events.EndLasting(shadow)
		return
	}
	remote := c.options.Remote.Name
	// The job's names no pod, so that a thousand of them make one event.
	onShadow, onJob := events.Warning{On: shadow, Fault: hold.Fault("its pod", remote)}, events.Warning{On: job, Fault: hold.Fault("a pod of it", remote)}
	c.queue.AddAfter(cluster.Key(original), c.options.Events.WarnIfLasting(hold.UsualFor, onShadow, onJob))
}
