package guard

import (
	"errors"
	"time"
)

var errLeaseEnded = errors.New("the leader's lease has ended")

// Lease is a leader's view of its own lease. It holds even for a process that was frozen, and has yet to learn that it no longer leads.
type Lease struct {
	// End returns a time before which no other replica can lead.
	End func() time.Time
}

// Check guards what is done on the word of a cache. A leader that was frozen wakes with stale ones.
func (l Lease) Check() error {
	if time.Now().After(l.End()) {
		return errLeaseEnded
	}
	return nil
}
