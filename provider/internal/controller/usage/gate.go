package usage

import "time"

const (
	// tick is how often the gate is asked. After maxPause without that, the process has been frozen.
	tick, maxPause = time.Second, 4 * time.Second
	// settle lets the watches fill the queues before an empty one means anything.
	settle = 1500 * time.Millisecond
	// patience bounds the wait for a watch that keeps failing, or for a queue that is never empty.
	patience = 2 * time.Minute
)

// Sight says how well a term sees the two clusters.
type Sight struct {
	// Reachable says that both answer, Synced that the remote's watches are current, and Idle that no status waits to be mirrored.
	Reachable, Synced, Idle bool
}

// gate holds the count after a start, an outage or a freeze, until the host's pods have caught up with the remote's.
// Till then, one that has long ended still shows as running.
type gate struct {
	// These are the last times that it was asked, that it closed, and that a watch was not current.
	asked, closed, unsynced time.Time
	// drained is when the queues were first empty after that, or zero.
	drained time.Time
}

func (g *gate) isOpen(now time.Time, s Sight) bool {
	isBlind := !s.Reachable || now.Sub(g.asked) > maxPause
	hasLostSync := !g.drained.IsZero() && !s.Synced
	g.asked = now
	if isBlind || hasLostSync {
		g.closed, g.drained = now, time.Time{}
	}
	if isBlind || !s.Synced {
		g.unsynced = now
	}
	if g.drained.IsZero() && s.Idle && now.Sub(g.unsynced) >= settle {
		g.drained = now
	}
	// The last statuses may still be on their way, and get as long as any other.
	hasCaughtUp := !g.drained.IsZero() && now.Sub(g.drained) >= lag
	return hasCaughtUp || now.Sub(g.closed) > patience
}
