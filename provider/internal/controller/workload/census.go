package workload

import (
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Kind returns the name of the kind, such as RayJob.
func (c *controller[T]) Kind() string { return c.kindName }

// Depth returns how many workloads wait for a worker.
func (c *controller[T]) Depth() int { return c.queue.Len() }

// Census counts the node's workloads by State. It is nil for a kind that the host does not serve.
func (c *controller[T]) Census() map[string]int {
	if !c.hosts.State("").Synced() {
		return nil
	}
	counts := map[string]int{string(translate.StateWaiting): 0, string(translate.StateRunning): 0, string(translate.StateSucceeded): 0, string(translate.StateFailed): 0}
	for _, host := range c.hosts.List() {
		if c.kind.counts(host) {
			counts[string(translate.StateOf(c.kind.outcome(host), c.kind.started(host)))]++
		}
	}
	return counts
}

// describe returns the fields that name a workload and its copy in the log.
func (c *controller[T]) describe(key types.NamespacedName) logrus.Fields {
	var none T
	if host := c.hosts.Get(key); host != none {
		return events.Fields(host)
	}
	return logrus.Fields{"object": key.String()}
}

func (p *pass[T]) noteForwarded() {
	if seen := p.memory.recall(p.host.GetUID()).seen; !seen.IsZero() {
		p.Metrics.Forward.WithLabelValues(p.kindName).Observe(time.Since(seen).Seconds())
		p.memory.note(p.host.GetUID(), func(r *recollection) { r.seen = time.Time{} })
	}
	p.log.WithFields(events.Fields(p.host)).Info("forwarded")
}

// noteWritten follows each write of a status. was is the outcome before it.
func (p *pass[T]) noteWritten(was kinds.Outcome, mirrored bool) {
	if mirrored && !p.copyChanged.IsZero() {
		p.Metrics.Mirror.WithLabelValues(p.kindName).Observe(time.Since(p.copyChanged).Seconds())
		p.copyChanged = time.Time{}
	}
	if now := p.kind.outcome(p.host); now != was {
		p.log.WithFields(events.Fields(p.host)).WithField("state", translate.StateOf(now, true)).Info("ended")
	}
}
