package relay

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// manyConnections hold enough memory to be worth a collection.
	manyConnections = 256
	// freeDelay lets the rest of a burst close first.
	freeDelay = time.Second
)

// openConnections tells when most of a burst of connections has closed.
type openConnections struct {
	mu         sync.Mutex
	open, peak int
}

// add reports whether memory should be freed.
func (c *openConnections) add(change int) (burstEnded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += change
	c.peak = max(c.peak, c.open)
	if c.peak < manyConnections || c.open > c.peak/4 {
		return false
	}
	c.peak = c.open
	return true
}

// freeMemory gives the node back what closed connections held. A quiet relay allocates nothing, so Go would keep
// that for minutes, and a pod above its request is among the first that a node evicts.
func freeMemory() {
	// A sync.Pool lets go only at the second collection.
	runtime.GC()
	debug.FreeOSMemory()
}
