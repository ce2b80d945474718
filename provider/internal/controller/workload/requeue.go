package workload

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
)

// This file says which workloads are looked at again, and in what order. It decodes none where it can do without.

// urgency is what the queue needs to know of a workload. If it is out of date, that changes only the order.
type urgency struct {
	// copyIn is the namespace of the recorded copy, if there is one.
	copyIn   string
	deleting bool
	// looksCurrent says that it is a pod whose status seemed to be that of its copy when either last changed.
	looksCurrent bool
}

// flowOf lets statuses and deletions pass the workloads that are yet to be forwarded.
func (c *controller[T]) flowOf(key types.NamespacedName) queue.Flow {
	underWay := queue.Flow{Namespace: key.Namespace}
	host := c.hosts.Entry(key)
	if host == nil {
		return underWay
	}
	if u := c.memory.get(host.UID).urgency; u.deleting || u.copyIn != "" {
		return underWay
	}
	created := c.copies.Count(key.String()) > 0
	return queue.Flow{Namespace: key.Namespace, New: !created, Retry: created}
}

// requeueAll looks at every workload again, oldest first. After a restart or an outage, those that have changed go ahead of the thousands that have not.
func (c *controller[T]) requeueAll() {
	var current []types.NamespacedName
	for _, host := range c.hosts.OldestFirst() {
		switch u := c.memory.get(host.UID).urgency; {
		case u.copyIn != "" && c.awaitsListOf(u.copyIn):
		case u.looksCurrent:
			current = append(current, host.Key)
		default:
			c.queue.Add(host.Key)
		}
	}
	for _, hostKey := range c.copies.IndexKeys() {
		namespace, name, _ := strings.Cut(hostKey, "/")
		if key := (types.NamespacedName{Namespace: namespace, Name: name}); c.hosts.Entry(key) == nil && !c.hosts.State(namespace).Pending() {
			c.queue.Add(key)
		}
	}
	for _, key := range current {
		c.queue.AddChore(key)
	}
}

// awaitsListOf reports whether the copies in a remote namespace are being listed for the first time. The end of that calls requeueAll.
func (c *controller[T]) awaitsListOf(namespace string) bool {
	return c.copies.IsFilling(namespace) && c.Health.Problem() == nil
}

func (c *controller[T]) wake(reason fault.Reason, most int) {
	for _, key := range c.memory.waitingFor(reason, most) {
		c.queue.Add(key)
	}
}

// requeueInPool looks again at the workloads that a pool has yet to place, or that could be handed back.
func (c *controller[T]) requeueInPool() {
	if c.Config.Pool == "" {
		return
	}
	for host := range c.hosts.All() {
		f := c.kind.reader.ReadHost(host)
		if !f.bound && !f.ended() {
			c.memory.endPause(cluster.Key(host))
			c.queue.Add(cluster.Key(host))
		}
	}
}
