package cluster

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Now returns the time on the cluster's API server, to about a second. Compare an object's timestamps with this,
// and never with time.Now, since no two machines' clocks need agree. It makes no request.
func (c *Clients) Now() time.Time { return c.clock.Now() }

// Clock returns the clock that Now reads.
func (c *Clients) Clock() *Clock { return c.clock }

// Clock learns a server's time from the Date of its answers. It starts as this machine's clock, and is set
// only when an answer proves it wrong. So it loses no precision where the two agree. A nil Clock is this machine's.
type Clock struct {
	known atomic.Bool
	// mu guards the other two. The server's clock showed shown when this machine's monotonic one showed setAt.
	mu           sync.Mutex
	shown, setAt time.Time
}

// Now returns the server's time.
func (c *Clock) Now() time.Time { return c.at(time.Now()) }

// IsKnown reports whether the server has told its time yet.
func (c *Clock) IsKnown() bool { return c.known.Load() }

// Ahead returns how far the server's clock is ahead of this machine's, in whole seconds.
func (c *Clock) Ahead() time.Duration {
	now := time.Now()
	return c.at(now).Sub(now).Round(time.Second)
}

// at returns what the server's clock shows at a moment of this machine's.
func (c *Clock) at(local time.Time) time.Time {
	if c == nil {
		return local
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.atLocked(local)
}

func (c *Clock) atLocked(local time.Time) time.Time {
	if c.setAt.IsZero() {
		return local.Round(0)
	}
	return c.shown.Add(local.Sub(c.setAt))
}

// slowAnswer is the most that an answer's delay may set a clock back by.
const slowAnswer = time.Second

// observe takes in an answer's date, which was written between sent and received, and cut to whole seconds.
// A clock that is wrong is set to the earliest time that fits, so that it ends nothing early. Later answers move it on.
func (c *Clock) observe(date, sent, received time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isBehind, isAhead := c.atLocked(received).Before(date), !c.atLocked(sent).Before(date.Add(time.Second))
	switch {
	case isAhead && received.Sub(sent) > slowAnswer:
		// It may have been on its way for all that time, which is no fault of the clock.
		c.shown, c.setAt = date, sent.Add(slowAnswer)
	case isBehind, isAhead:
		c.shown, c.setAt = date, received
	}
	c.known.Store(true)
}

// dateReader shows a Clock every answer.
type dateReader struct {
	clock *Clock
	next  http.RoundTripper
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := d.next.RoundTrip(request)
	// A 5xx may be a load balancer's own, with that machine's date.
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		return response, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		d.clock.observe(date, sent, time.Now())
	}
	return response, nil
}
