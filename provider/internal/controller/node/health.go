package node

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/fault"
)

// Two probes in a row must fail, so an outage shows within interval + retry + 2 * timeout: 23 s.
const (
	probeInterval = 5 * time.Second
	probeRetry    = 2 * time.Second
	probeTimeout  = 8 * time.Second
)

// Health says whether the remote can be used.
type Health struct {
	remote *cluster.Remote
	guard  *guard.Guard
	log    logrus.FieldLogger

	onChange []func()
	// explain says what a cause means, by what else is known of the remote.
	explain func(cause error) error

	// mu guards cause, which is why the remote cannot be used.
	mu    sync.Mutex
	cause error

	// Only Probe and Run use these, and never at the same time.
	verified bool
	failures int
	// probeNodes may be nil. It last stood in for a probe at nodesProbed.
	probeNodes  func(context.Context) error
	nodesProbed time.Time

	roundTrip, minRoundTrip atomic.Int64
}

// NewHealth returns a Health that has not probed yet.
func NewHealth(remote *cluster.Remote, g *guard.Guard, log logrus.FieldLogger) *Health {
	return &Health{remote: remote, guard: g, log: log, explain: func(cause error) error { return cause }}
}

// OnChange adds a function that is called when Problem changes. Call it before Probe.
func (h *Health) OnChange(f func()) { h.onChange = append(h.onChange, f) }

// Problem returns a fault that says why the remote cannot be used, or nil.
func (h *Health) Problem() error {
	cause := h.currentCause()
	if cause == nil {
		return nil
	}
	switch name := h.remote.Name; {
	case errors.Is(cause, namespaces.ErrDeleted):
		return fault.Wait(fault.NamespaceDeleted, "on remote %q, %v; kubectl describe node %s says what to do", name, namespaces.ErrDeleted, name)
	case cluster.IsTurnedAway(cause):
		return fault.Wait(fault.RemoteUnreachable, "remote %q cannot be reached (%s), as when its namespace was deleted or farnode's access was revoked, "+
			"so no status is current; kubectl describe node %s has the cause", name, reasonOf(cause), name)
	default:
		return fault.Wait(fault.RemoteUnreachable, "remote %q cannot be reached (%s); kubectl describe node %s has the cause", name, reasonOf(cause), name)
	}
}

// IsTurnedAway reports whether the remote answers, and refuses farnode's credentials or rights. That does not pass by itself.
func (h *Health) IsTurnedAway() bool { return cluster.IsTurnedAway(h.currentCause()) }

// heed has the deletion of a namespace explain a cause, and count as a change. Call it before Run.
func (h *Health) heed(tracker *namespaces.Tracker) {
	h.explain = tracker.Explain
	tracker.OnChange(h.notify)
}

// RoundTrip returns how long the last probe took, or zero if it failed.
func (h *Health) RoundTrip() time.Duration { return time.Duration(h.roundTrip.Load()) }

// MinRoundTrip returns the shortest round trip since the last failure. Unlike the latest, it does not grow with the load.
func (h *Health) MinRoundTrip() time.Duration { return time.Duration(h.minRoundTrip.Load()) }

func (h *Health) currentCause() error {
	h.mu.Lock()
	cause := h.cause
	h.mu.Unlock()
	if cause == nil {
		return nil
	}
	return h.explain(cause)
}

// Run probes until ctx ends, or the remote turns out to be the wrong cluster.
func (h *Health) Run(ctx context.Context) error {
	delay := wait.DelayFunc(func() time.Duration {
		if h.failures > 0 {
			return probeRetry
		}
		return probeInterval
	})
	err := delay.Until(ctx, false, true, func(ctx context.Context) (bool, error) { return false, h.Probe(ctx) })
	if guard.IsConflict(err) {
		return err
	}
	return nil
}

// Probe asks the remote once. Its only error is a Conflict. It must not be called while Run runs.
func (h *Health) Probe(ctx context.Context) error {
	err := h.timedProbe(ctx)
	if err == nil && !h.verified {
		err = h.guard.Check(ctx, h.remote, false)
		if guard.IsConflict(err) {
			return err
		}
		h.verified = err == nil
	}
	if ctx.Err() != nil {
		return nil
	}
	verdict := probeResult{err: err, watchStalled: h.remote.Stalled(), verified: h.verified, earlierFailures: h.failures}.judge()
	h.failures = verdict.failures
	if verdict.conclusive {
		h.set(verdict.cause)
	}
	if verdict.reconnect {
		h.remote.Reconnect()
	}
	return nil
}

// nextProbe asks for the nodes only while all is well, since an answer to that says nothing of farnode's Role.
func (h *Health) nextProbe(now time.Time) func(context.Context) error {
	if h.probeNodes == nil || h.failures > 0 || now.Sub(h.nodesProbed) < nodesProbeInterval {
		return h.remote.Probe
	}
	h.nodesProbed = now
	return h.probeNodes
}

func (h *Health) timedProbe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	began := time.Now()
	err := h.nextProbe(began)(ctx)
	took := time.Since(began)
	if err != nil {
		took = 0
	}
	h.roundTrip.Store(int64(took))
	if shortest := h.MinRoundTrip(); shortest == 0 || took < shortest {
		h.minRoundTrip.Store(int64(took))
	}
	return err
}

// set keeps the first cause of each reason, so that an error whose words vary does not rewrite the Node.
func (h *Health) set(cause error) {
	h.mu.Lock()
	changed := reasonOf(h.cause) != reasonOf(cause)
	if changed {
		h.cause = cause
	}
	h.mu.Unlock()
	if !changed {
		return
	}
	if cause != nil {
		h.log.WithError(cause).Warn("the remote cannot be reached; farnode keeps trying")
	} else {
		h.log.Info("the remote can be reached again")
	}
	h.notify()
}

func (h *Health) notify() {
	for _, f := range h.onChange {
		f()
	}
}
