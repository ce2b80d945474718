package references

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Holder is a workload that names Secrets or ConfigMaps.
type Holder struct {
	marks.Source
	// RemoteNamespace is where its copy is, or will be.
	RemoteNamespace string
	// Wake is called when one of the sources changes.
	Wake func()
}

// hold is one workload's interest in one copy.
type hold struct {
	wake func()
	// uses is false while the workload waits. It then hears of the source, and nothing leaves the host for it.
	uses bool
}

func (e *entry) isUsed() bool {
	for _, h := range e.holders {
		if h.uses {
			return true
		}
	}
	return false
}

// Hold keeps copies for a workload that may run, until Pause or DropHolds.
func (c *Controller) Hold(workload Holder, refs []marks.Reference) {
	// One that nothing used may have been deleted, or have missed a change.
	for _, key := range c.hold(workload, refs, true) {
		c.queue.Add(key)
	}
	if len(refs) > 0 {
		c.watchSources(workload.UID)
	}
}

// hold returns the copies that nothing used until now.
func (c *Controller) hold(workload Holder, refs []marks.Reference, uses bool) (wereUnused []copyKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ref := range refs {
		if c.stores[ref.Kind] == nil {
			continue
		}
		key := c.keyOf(workload, ref)
		e := c.entryLocked(key)
		if !e.isUsed() {
			wereUnused = append(wereUnused, key)
		}
		old, holds := e.holders[workload.UID]
		if !holds {
			c.held[workload.UID] = append(c.held[workload.UID], key)
		}
		e.holders[workload.UID] = hold{wake: workload.Wake, uses: uses || old.uses}
		if e.namespace == "" {
			e.namespace, e.ref = workload.Namespace, ref
		}
	}
	return wereUnused
}

// watchSources starts the watches that a workload's holds lack.
func (c *Controller) watchSources(workload types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.held[workload] {
		if e := c.entries[key]; e.stopWatch == nil {
			e.stopWatch = c.watchSource(key, e)
		}
	}
}

// Pause lets the copies of a workload go that has to wait after all. It still hears of their sources.
func (c *Controller) Pause(workload types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauseLocked(workload)
}

func (c *Controller) pauseLocked(workload types.UID) {
	for _, key := range c.held[workload] {
		e := c.entries[key]
		if h := e.holders[workload]; h.uses {
			e.holders[workload] = hold{wake: h.wake}
			e.idleSince = time.Now()
		}
		if !e.isUsed() {
			c.queue.AddAfter(key, idleTimeout)
		}
	}
}

// DropHolds ends all holds of a workload.
func (c *Controller) DropHolds(workload types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauseLocked(workload)
	for _, key := range c.held[workload] {
		delete(c.entries[key].holders, workload)
	}
	delete(c.held, workload)
}

// KeepOnly ends a workload's holds on all but refs.
func (c *Controller) KeepOnly(workload Holder, refs []marks.Reference) {
	kept := sets.New[copyKey]()
	for _, ref := range refs {
		kept.Insert(c.keyOf(workload, ref))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[workload.UID] = slices.DeleteFunc(c.held[workload.UID], func(key copyKey) bool {
		if kept.Has(key) {
			return false
		}
		e := c.entries[key]
		delete(e.holders, workload.UID)
		e.idleSince = time.Now()
		c.queue.AddAfter(key, idleTimeout)
		return true
	})
}

func (c *Controller) keyOf(workload Holder, ref marks.Reference) copyKey {
	name := c.options.Rules().Owner.ReferenceName(workload.Namespace, ref)
	return copyKey{ref.Kind, types.NamespacedName{Namespace: workload.RemoteNamespace, Name: name}}
}
