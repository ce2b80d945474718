package cluster

import (
	"net/http"
	"sync"
	"time"
)

// Now returns the time on the cluster's API server, to about a second. Compare an object's timestamps with this,
// and never with time.Now, since no two machines' clocks need agree. It makes no request.
func (c *Clients) Now() time.Time { return c.clock.at(time.Now()) }

// serverClock learns a server's time from the Date of its answers. It starts as this machine's clock, and is set
// only when an answer proves it wrong. So it loses no precision where the two agree.
type serverClock struct {
	// mu guards both. The server's clock showed shown when this machine's monotonic one showed setAt.
	mu           sync.Mutex
	shown, setAt time.Time
}

// at returns what the server's clock shows at a moment of this machine's. A nil clock is this machine's.
func (c *serverClock) at(local time.Time) time.Time {
	if c == nil {
		return local
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.atLocked(local)
}

func (c *serverClock) atLocked(local time.Time) time.Time {
	if c.setAt.IsZero() {
		return local.Round(0)
	}
	return c.shown.Add(local.Sub(c.setAt))
}

// observe takes in an answer's date, which was written between sent and received, and cut to whole seconds.
// A clock that is wrong is set to the earliest time that fits, so that it ends nothing early. Later answers move it on.
func (c *serverClock) observe(date, sent, received time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isBehind, isAhead := c.atLocked(received).Before(date), !c.atLocked(sent).Before(date.Add(time.Second))
	if isBehind || isAhead {
		c.shown, c.setAt = date, received
	}
}

// dateReader shows a serverClock every answer.
type dateReader struct {
	clock *serverClock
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
