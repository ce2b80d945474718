// Package untaken puts an event on each workload that asks for a virtual node, and that none takes or speaks for.
//
// Every node watches for those, since they are no node's own, and placement/untaken says why each waits. The nodes take
// turns, and the event has a fixed name, so the host keeps one however many run or are dead. Nothing else is written:
// the workload goes by itself when a node that fits it joins.
package untaken

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
)

const (
	// settleTime passes before the first look, and again before the second, which must agree. So a Node that is
	// being registered or made again is not missed, and work that another node takes at once costs no request.
	settleTime = 5 * time.Second
	// turnTime is how much later than the node before it a node speaks, up to maxTurns.
	turnTime, maxTurns = 2 * time.Second, 8
	// recheckTime is how soon it shows that the node which a workload waits for has gone.
	recheckTime = 30 * time.Second
	// renewTime is how often the event is looked for. The host deletes one after an hour.
	renewTime = 10 * time.Minute
)

// Options configure a Controller.
type Options struct {
	Config *config.Config
	Host   *cluster.Host
	// Followed are the kinds that the term watches anyway, and Known those of all plugins, on or off.
	Followed []workload.HostResources
	Known    []*kinds.Definition
	// NamespaceLabels is called only if some node's config selects by them.
	NamespaceLabels placement.NamespaceLabels
}

// Controller explains the waits that are no node's own. Its keys are the UIDs of workloads.
type Controller struct {
	options Options
	queue   queue.Queue[types.UID]
	// offer is this node's.
	offer atomic.Pointer[untaken.Offer]
	// view is used by the one worker only.
	view view
	// watchesChanged hears when a followed kind's watch fails or works again.
	watchesChanged chan struct{}

	// mu guards the map. Only the worker uses the fields of its values.
	mu      sync.Mutex
	waiting map[types.UID]*waiter
}

// waiter is a workload that asks for a virtual node, and that this one does not look after.
type waiter struct {
	ask untaken.Ask
	// found is the reason at the last look, and spokenAt when the event for it was last made sure of.
	found    fault.Reason
	spokenAt time.Time
}

// New returns a Controller. Call it before the caches of the followed kinds start.
func New(o Options) *Controller {
	c := &Controller{
		options: o, queue: queue.New(func(types.UID) queue.Flow { return queue.Flow{} }),
		waiting: map[types.UID]*waiter{}, watchesChanged: make(chan struct{}, 1),
	}
	var enabled []*kinds.Definition
	for _, followed := range o.Followed {
		if !followed.TurnedOff {
			enabled = append(enabled, followed.Definition)
		}
	}
	c.offer.Store(new(untaken.OfferOf(o.Config, enabled)))
	c.subscribe()
	return c
}

// Offer returns what this node takes, and from whom.
func (c *Controller) Offer() untaken.Offer { return *c.offer.Load() }

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { c.watchOthers(ctx) })
	background.Go(func() { c.followUnwatched(ctx) })
	c.queue.Run(ctx, log, 1, func(ctx context.Context, uid types.UID) error { return c.reconcile(ctx, log, uid) })
}

// Depth returns how many workloads wait for the worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// see takes note of a workload as it is now, and reports whether it waits for another node.
func (c *Controller) see(uid types.UID, ask untaken.Ask, asks bool) bool {
	own := c.Offer()
	if isOwn := asks && own.Sees(ask) && ask.Selects(own.Labels); isOwn || !asks {
		c.forget(uid)
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.waiting[uid]; last == nil || last.ask.Selector() != ask.Selector() {
		c.waiting[uid] = &waiter{ask: ask}
		c.queue.AddAfter(uid, settleTime)
	}
	return true
}

func (c *Controller) forget(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.waiting, uid)
}

func (c *Controller) reconcile(ctx context.Context, log logrus.FieldLogger, uid types.UID) error {
	c.mu.Lock()
	w := c.waiting[uid]
	c.mu.Unlock()
	if w == nil {
		return nil
	}
	why, err := c.explain(ctx, w.ask)
	if err != nil {
		return err
	}
	rank := untaken.Rank(c.view.nodes, c.options.Config.NodeName)
	switch {
	case why == nil:
		w.found = ""
	case why.Reason != w.found:
		w.found, w.spokenAt = why.Reason, time.Time{}
		c.queue.AddAfter(uid, settleTime+time.Duration(min(rank, maxTurns))*turnTime)
		return nil
	case time.Since(w.spokenAt) > renewTime:
		if err := c.speak(ctx, log, w.ask, why, rank == 0); err != nil {
			return err
		}
		w.spokenAt = time.Now()
	}
	c.queue.AddAfter(uid, recheckTime)
	return nil
}
