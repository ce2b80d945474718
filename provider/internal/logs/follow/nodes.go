package follow

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// inotifyBackoff is how long a node that ran out of inotify instances gets fewer followers.
	inotifyBackoff = 10 * time.Minute
	// reservation is how long a place that was freed for an urgent follower is kept for it.
	reservation = 2 * time.Second
	// nodeThreshold is how many runs must fail before a node counts as down.
	nodeThreshold = 3
)

// follower is one place on a node.
type follower struct {
	isUrgent func() bool
	stop     context.CancelCauseFunc
	// stopping says that it has been told to give up its place.
	stopping bool
}

// node is what is known of one node of the remote.
type node struct {
	followers map[*follower]struct{}
	// lowered bounds the followers until loweredUntil.
	lowered       int
	loweredUntil  time.Time
	reservedUntil time.Time
	breaker       breaker
}

// nodes bounds the followers on each node, and holds back the reads from a node that is down or a namespace that refuses them.
type nodes struct {
	// mu guards all fields, and those of each node and follower. It is taken before Readers.mu.
	mu       sync.Mutex
	limit    int
	byName   map[string]*node
	refusals map[string]*breaker
}

func newNodes() *nodes { return &nodes{byName: map[string]*node{}, refusals: map[string]*breaker{}} }

func (ns *nodes) getLocked(name string) *node {
	if ns.byName[name] == nil {
		ns.byName[name] = &node{followers: map[*follower]struct{}{}}
	}
	return ns.byName[name]
}

func (ns *nodes) limitLocked(n *node) int {
	if time.Now().Before(n.loweredUntil) {
		return min(ns.limit, n.lowered)
	}
	return ns.limit
}

// enter gives a follower a place, if there is one. If not, an urgent one has another give up its own for the next try.
func (ns *nodes) enter(name string, f *follower) bool {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n, isUrgent := ns.getLocked(name), f.isUrgent()
	limit := ns.limitLocked(n)
	if len(n.followers) < limit && (isUrgent || time.Now().After(n.reservedUntil)) {
		n.followers[f] = struct{}{}
		return true
	}
	if isUrgent && n.stopOne(false) {
		n.reservedUntil = time.Now().Add(reservation)
	}
	return false
}

func (ns *nodes) leave(name string, f *follower) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	delete(ns.getLocked(name).followers, f)
}

// stopOne reports whether it has found a follower to stop.
func (n *node) stopOne(urgent bool) bool {
	for f := range n.followers {
		if !f.stopping && f.isUrgent() == urgent {
			f.stopping = true
			f.stop(errInterrupted)
			return true
		}
	}
	return false
}

// shrinkTo stops the followers past a limit, the urgent ones last.
func (n *node) shrinkTo(limit int) {
	staying := 0
	for f := range n.followers {
		if !f.stopping {
			staying++
		}
	}
	for ; staying > limit; staying-- {
		if !n.stopOne(false) {
			n.stopOne(true)
		}
	}
}

func (ns *nodes) setLimit(limit int) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.limit = limit
	for _, n := range ns.byName {
		n.shrinkTo(ns.limitLocked(n))
	}
}

// ranOutOfInotify gives half of a node's followers back, since its other users can follow no log either.
func (ns *nodes) ranOutOfInotify(name string) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n := ns.getLocked(name)
	n.lowered = min(ns.limitLocked(n), len(n.followers)) / 2
	n.loweredUntil = time.Now().Add(inotifyBackoff)
	n.shrinkTo(n.lowered)
}

// admit returns how long a read must wait. One that insists is tried even on a node that seems down.
func (ns *nodes) admit(namespace, name string, insists bool) time.Duration {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if refusal := ns.refusals[namespace]; refusal != nil {
		return refusal.admit(1)
	}
	if insists {
		return 0
	}
	return ns.getLocked(name).breaker.admit(nodeThreshold)
}

func (ns *nodes) answered(namespace, name string) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	delete(ns.refusals, namespace)
	ns.getLocked(name).breaker = breaker{}
}

func (ns *nodes) failed(name string, isNewRun bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.getLocked(name).breaker.fail(isNewRun)
}

func (ns *nodes) refused(namespace string) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.refusals[namespace] == nil {
		ns.refusals[namespace] = &breaker{}
	}
	ns.refusals[namespace].fail(true)
}

// failingFor returns how long every read from a node, or in a namespace, has failed.
func (ns *nodes) failingFor(namespace, name string) time.Duration {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	b := cmp.Or(ns.refusals[namespace], &ns.getLocked(name).breaker)
	if b.failed == 0 {
		return 0
	}
	return time.Since(b.streak.since)
}

// forgetFailures is for a remote that is back.
func (ns *nodes) forgetFailures() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	clear(ns.refusals)
	for _, n := range ns.byName {
		n.breaker = breaker{}
	}
}

// prune forgets the nodes of which there is nothing to remember, since a remote's nodes come and go.
func (ns *nodes) prune() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	maps.DeleteFunc(ns.byName, func(_ string, n *node) bool {
		return len(n.followers) == 0 && time.Now().After(n.loweredUntil) && time.Since(n.breaker.until) > maxRetry
	})
}
