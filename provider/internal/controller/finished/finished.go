// Package finished deletes the copies of pods that have ended, when the remote's quota needs their places.
//
// A quota on count/pods counts a pod for as long as it exists, while every other key stops at its end. The remote has
// a copy's whole log and farnode only the end, so a copy stays until that quota is nearly full. decide.go says which go.
package finished

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/placement"
)

const (
	// gatherTime lets one pass serve a burst of changes to the quotas.
	gatherTime = 50 * time.Millisecond
	// recheck paces the passes while some quota counts ended pods. A pass reads only caches, unless it deletes.
	recheck = 500 * time.Millisecond
	// parallelDeletes are sent at once, and maxDeletes in one pass.
	parallelDeletes, maxDeletes = 8, 200
)

// Options configure a Controller.
type Options struct {
	Lease    guard.Lease
	Remote   *cluster.Remote
	Node     *node.Node
	Waitlist *waitlist.Waitlist
	Index    *podindex.Index
	Events   *events.Recorder
	Deleted  prometheus.Counter
	// Synced reports whether the remote is reachable, and the node's pods and their copies in a remote namespace have been read.
	Synced func(namespace string) bool
	// LogIsRead reports whether all that a finished copy has logged has gone to the store and to any export.
	LogIsRead     func(host, remote *corev1.Pod) bool
	LogStoreWorks func() bool
}

// Controller has finished copies give way. Its one key stands for all namespaces.
type Controller struct {
	options Options
	queue   queue.Queue[struct{}]
	leaving leaving
	// unreadSince is when each candidate, by its UID, was first found with its log not read. Only the one worker uses it.
	unreadSince map[types.UID]time.Time
}

// New returns a Controller. Call it before the node runs.
func New(o Options) *Controller {
	c := &Controller{options: o, queue: queue.New(func(struct{}) queue.Flow { return queue.Flow{} })}
	o.Node.OnQuota(func() {
		c.readQuotas()
		c.queue.AddAfter(struct{}{}, gatherTime)
	})
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.queue.Run(ctx, log, 1, c.reconcile)
}

// Depth returns 1 if a pass waits for the worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// readQuotas returns the quotas of each namespace in which one counts ended pods.
func (c *Controller) readQuotas() map[string][]quota {
	all := c.leaving.observe(func() []*corev1.ResourceQuota { return c.options.Node.Quotas(metav1.NamespaceAll) }, time.Now())
	maps.DeleteFunc(all, func(_ string, quotas []quota) bool {
		return !slices.ContainsFunc(quotas, func(q quota) bool { return placement.CountsEndedPods(q.ResourceQuota) })
	})
	return all
}

func (c *Controller) reconcile(ctx context.Context, key struct{}) error {
	quotas := c.readQuotas()
	if len(quotas) == 0 {
		return nil
	}
	err := c.makeRoom(ctx, quotas)
	if err == nil {
		c.queue.AddAfter(key, recheck)
	}
	return err
}

func (c *Controller) makeRoom(ctx context.Context, quotas map[string][]quota) error {
	lacking := map[string]namespace{}
	for name, list := range quotas {
		n := namespace{quotas: list}
		if n.granted, n.waiting = c.options.Waitlist.PodsWanted(name); n.mayLack() && c.options.Synced(name) {
			lacking[name] = n
		}
	}
	var deleting errgroup.Group
	deleting.SetLimit(parallelDeletes)
	for name, candidates := range c.candidatesIn(lacking, time.Now()) {
		chosen := lacking[name].choose(candidates)
		for _, copied := range chosen[:min(len(chosen), maxDeletes)] {
			deleting.Go(func() error { return c.delete(ctx, copied, quotas[name]) })
		}
	}
	return deleting.Wait()
}

// candidatesIn returns the settled copies of some namespaces. It forgets all others, so an outage is no time in which a log was waited for.
func (c *Controller) candidatesIn(namespaces map[string]namespace, now time.Time) map[string][]candidate {
	before := c.unreadSince
	c.unreadSince = map[types.UID]time.Time{}
	if len(namespaces) == 0 {
		return nil
	}
	candidates, storeWorks := map[string][]candidate{}, c.options.LogStoreWorks()
	for _, link := range c.options.Index.List() {
		if _, lacks := namespaces[link.Remote.Key.Namespace]; !lacks || !link.RemoteHasEnded {
			continue
		}
		pair := link.Pair()
		if !isSettled(pair) {
			continue
		}
		isRead, since := c.options.LogIsRead(pair.Host, pair.Remote), cmp.Or(before[pair.Remote.UID], now)
		if !isRead {
			c.unreadSince[pair.Remote.UID] = since
		}
		found := candidate{pair, logStateOf(isRead, storeWorks, now.Sub(since))}
		candidates[pair.Remote.Namespace] = append(candidates[pair.Remote.Namespace], found)
	}
	return candidates
}

// delete removes a copy only as it was seen: with that UID, and unchanged since.
func (c *Controller) delete(ctx context.Context, copied candidate, quotas []quota) error {
	if err := c.options.Lease.Check(); err != nil {
		return err
	}
	expect := func(count int64) {
		for _, q := range quotas {
			if copied.countsIn(q.ResourceQuota) {
				c.leaving.add(q.UID, count, time.Now())
			}
		}
	}
	expect(1)
	if err := c.options.Remote.Pods().DeleteUnchanged(ctx, copied.Remote); err != nil {
		expect(-1)
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			return nil
		}
		return fmt.Errorf("deleting the finished copy %s on remote %q, whose quota needs its place: %w",
			cluster.Key(copied.Remote), c.options.Remote.Name, err)
	}
	c.options.Deleted.Inc()
	message := fmt.Sprintf("its finished copy on remote %q was deleted, since the quota on count/pods there needs its place", c.options.Remote.Name)
	if copied.log == logKept {
		c.options.Events.Note(copied.Host, "CopyDeleted", message)
	} else {
		c.options.Events.Warn(copied.Host, "CopyDeleted", message+"; its log could not be kept or exported first")
	}
	return nil
}
