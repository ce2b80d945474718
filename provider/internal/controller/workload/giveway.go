package workload

import (
	"context"
	"sync"
	"time"
)

// A new workload needs several writes and watch events, one after the other, and a flood of statuses holds up each of them inside the host.
// So while new work trickles in, few statuses are written at a time. In a burst of new work they need all the workers to keep up.
const (
	statusesBesideATrickle = 3
	// A trickle is up to so many starts in trickleTime.
	mostInATrickle, trickleTime = 8, time.Second
)

// statusGate is safe for concurrent use.
type statusGate struct {
	turns chan struct{}
	// mu guards starts, which are the times of the latest, newest first.
	mu     sync.Mutex
	starts [mostInATrickle + 1]time.Time
}

func newStatusGate() *statusGate {
	return &statusGate{turns: make(chan struct{}, statusesBesideATrickle)}
}

func (g *statusGate) noteStart() {
	g.mu.Lock()
	defer g.mu.Unlock()
	copy(g.starts[1:], g.starts[:])
	g.starts[0] = time.Now()
}

func (g *statusGate) isTrickling() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.starts[0]) < trickleTime && time.Since(g.starts[mostInATrickle]) >= trickleTime
}

// enter returns the function to call after the write. A few writes that hang hold up the others only for a moment.
func (g *statusGate) enter(ctx context.Context) (leave func()) {
	if g.isTrickling() {
		select {
		case g.turns <- struct{}{}:
			return func() { <-g.turns }
		case <-time.After(trickleTime):
		case <-ctx.Done():
		}
	}
	return func() {}
}
