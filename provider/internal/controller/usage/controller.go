package usage

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// Options configure a Controller.
type Options struct {
	Meter    *Meter
	NodeName string
	// HostPods are the host's pods on the node.
	HostPods *cluster.Cache[*corev1.Pod]
	// Renames returns those in force now. With them, a device has the same name for pods as for jobs.
	Renames func() pool.Renames
	Sight   func() Sight
	// RemoteClock is the one by which the Meter counts, since the times in a pod's status are the remote's.
	RemoteClock *cluster.Clock
}

// Controller tells a Meter of the pods of one term.
type Controller struct{ options Options }

// New returns a Controller that follows the pods until ctx ends. Call it before their cache starts.
func New(ctx context.Context, o Options) *Controller {
	o.Meter.beginTerm()
	o.HostPods.OnChange(func(pod *corev1.Pod, gone bool) {
		if r, counts := runOf(pod, o.NodeName, o.Renames()); counts && ctx.Err() == nil {
			o.Meter.observe(r, gone, o.RemoteClock.Now())
		}
	})
	return &Controller{o}
}

// Run lets the count go on, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var g gate
	wait.UntilWithContext(ctx, func(context.Context) {
		if g.isOpen(time.Now(), c.options.Sight()) {
			c.options.Meter.noteCurrent(c.options.RemoteClock.Now())
		}
	}, tick)
}
