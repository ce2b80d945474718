package check

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// The counts of the network.
const (
	Damaged          Count = "connections damaged"
	StrangerAdmitted Count = "strangers let through"
	Unrecovered      Count = "faults not recovered from"
	Miscounted       Count = "network objects missing, multiplied or left over"
)

// NetworkCounts lists them.
var NetworkCounts = []Count{Damaged, StrangerAdmitted, Unrecovered, Miscounted}

// A Path is one direction of one host's network.
type Path struct {
	Host    string
	Inbound bool
}

func (p Path) String() string {
	if p.Inbound {
		return "inbound from " + p.Host
	}
	return "outbound to " + p.Host
}

// Connections records what became of a run's connections. Its zero value is ready, and any goroutine may use it.
type Connections struct {
	mu sync.Mutex
	// verified holds the connections that worked, in the order of their ends.
	verified          map[Path][]span
	broken, strangers int
	findings          []Finding
}

type span struct{ began, ended time.Time }

// Called records how Call ended for a connection that was dialled at a time.
func (c *Connections) Called(path Path, plan Plan, began time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, ErrDamaged):
		c.add(Damaged, path, fmt.Sprint("at the client, ", err))
	case plan.Stranger:
		c.strangers++
	case err != nil:
		c.broken++
	default:
		if c.verified == nil {
			c.verified = map[Path][]span{}
		}
		c.verified[path] = append(c.verified[path], span{began, time.Now()})
	}
}

// Answered records how Answer ended.
func (c *Connections) Answered(path Path, plan Plan, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, ErrDamaged) {
		c.add(Damaged, path, fmt.Sprint("at the server, ", err))
	}
	if plan.Stranger {
		c.add(StrangerAdmitted, path, "the server has read a stranger's bytes")
	}
}

func (c *Connections) add(count Count, path Path, why string) {
	c.findings = append(c.findings, Finding{Count: count, Why: fmt.Sprintf("%s %s: %s", time.Now().Format("15:04:05.000"), path, why)})
}

// Recovery returns how long after a time a host had both an inbound and an outbound connection that began since then, and worked.
func (c *Connections) Recovery(host string, since time.Time) (took time.Duration, recovered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, inbound := range []bool{true, false} {
		spans := c.verified[Path{host, inbound}]
		first := slices.IndexFunc(spans, func(s span) bool { return s.began.After(since) })
		if first < 0 {
			return 0, false
		}
		took = max(took, spans[first].ended.Sub(since))
	}
	return took, true
}

// Findings returns the connections that were damaged, and those of strangers that were let through.
func (c *Connections) Findings() []Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.findings)
}

// Totals counts the connections that worked, that failed in plain sight, and that a stranger made to a relay.
func (c *Connections) Totals() (verified, broken, strangers int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, spans := range c.verified {
		verified += len(spans)
	}
	return verified, c.broken, c.strangers
}
