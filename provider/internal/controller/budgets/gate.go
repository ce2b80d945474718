package budgets

import "time"

// settleTime is how long a twin waits before it allows more. By then the twin that has lost the allowance
// has been closed, and an eviction that it let through at the last moment shows on the host.
const settleTime = 3 * time.Second

// A gate raises a twin's minAvailable at once, and lowers it only to what was wanted for all of settleTime.
type gate struct {
	// since is when a lower number was first wanted, and highest the highest one since then.
	since   time.Time
	highest int32
}

// pass returns the number to write now, and when to ask again if that is not yet the wanted one.
func (g *gate) pass(current, wanted int32, now time.Time) (next int32, recheck time.Duration) {
	if wanted >= current {
		*g = gate{}
		return wanted, 0
	}
	if g.since.IsZero() {
		g.since = now
	}
	g.highest = max(g.highest, wanted)
	if left := settleTime - now.Sub(g.since); left > 0 {
		return current, left
	}
	next = min(current, g.highest)
	*g = gate{}
	if next == wanted {
		return next, 0
	}
	*g = gate{since: now, highest: wanted}
	return next, settleTime
}

// A spell is a condition that counts only once it has lasted for settleTime, as the caches disagree for a moment after any change.
type spell struct{ since time.Time }

// lasted reports whether it counts now, and else when to ask again.
func (s *spell) lasted(holds bool, now time.Time) (counts bool, recheck time.Duration) {
	if !holds {
		*s = spell{}
		return false, 0
	}
	if s.since.IsZero() {
		s.since = now
	}
	recheck = max(0, settleTime-now.Sub(s.since))
	return recheck == 0, recheck
}
