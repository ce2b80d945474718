package node

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/fault"
)

// Two probes in a row must fail, so an outage shows within interval + retry + 2 * timeout: 23 s.
const (
	probeInterval = 5 * time.Second
	probeRetry    = 2 * time.Second
	probeTimeout  = 8 * time.Second
)

var errSilentWatch = errors.New("a watch went silent and was opened again")

// Health says whether the remote can be used.
type Health struct {
	remote *cluster.Remote
	guard  *guard.Guard
	log    logrus.FieldLogger

	mu       sync.Mutex
	cause    error
	verified bool
	failures int
	onChange []func()

	roundTrip, distance atomic.Int64
}

// NewHealth returns a Health that has not probed yet.
func NewHealth(remote *cluster.Remote, guard *guard.Guard, log logrus.FieldLogger) *Health {
	return &Health{remote: remote, guard: guard, log: log}
}

// OnChange adds a function that hears when Problem changes. Call it before Probe.
func (h *Health) OnChange(f func()) { h.onChange = append(h.onChange, f) }

// Problem returns a fault that says why the remote cannot be used, or nil.
func (h *Health) Problem() error {
	if cause := h.why(); cause != nil {
		return fault.Wait(fault.RemoteUnreachable, "remote %q cannot be reached (%s); kubectl describe node %s has the cause",
			h.remote.Name, reasonOf(cause), h.remote.Name)
	}
	return nil
}

// RoundTrip returns how long the last probe took, or zero if it failed.
func (h *Health) RoundTrip() time.Duration { return time.Duration(h.roundTrip.Load()) }

// MinRoundTrip returns the shortest round trip since the last failure. Unlike the latest, it does not grow with the load.
func (h *Health) MinRoundTrip() time.Duration { return time.Duration(h.distance.Load()) }

func (h *Health) why() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cause
}

// Run probes until ctx ends, or the remote turns out to be the wrong cluster.
func (h *Health) Run(ctx context.Context) error {
	for {
		pause := probeInterval
		if h.failures > 0 {
			pause = probeRetry
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		if err := h.Probe(ctx); err != nil {
			return err
		}
	}
}

// Probe looks once. Its only error is a Conflict. It must not be called while Run runs.
func (h *Health) Probe(ctx context.Context) error {
	attempt, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	began := time.Now()
	err := h.remote.Probe(attempt)
	if h.roundTrip.Store(int64(time.Since(began))); err != nil {
		h.roundTrip.Store(0)
	}
	if h.MinRoundTrip() == 0 || h.RoundTrip() < h.MinRoundTrip() {
		h.distance.Store(h.roundTrip.Load())
	}
	if err == nil && !h.verified {
		if err = h.guard.Check(ctx, h.remote, false); guard.IsConflict(err) {
			return err
		}
		h.verified = err == nil
	}
	if ctx.Err() != nil {
		return nil
	}
	stalled := h.remote.Stalled()
	switch {
	case err == nil && stalled && h.failures == 0:
		h.set(errSilentWatch)
	case err == nil:
		h.failures = 0
		h.set(nil)
	default:
		if h.failures++; h.failures < 2 && h.verified {
			break
		}
		if h.set(err); reasonOf(err) == reasonTimeout {
			h.remote.Reconnect()
		}
	}
	return nil
}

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
	for _, f := range h.onChange {
		f()
	}
}

const reasonTimeout = "Timeout"

// reasonOf returns the reason of the RemoteReachable condition.
func reasonOf(cause error) string {
	netErr, isNet := errors.AsType[net.Error](cause)
	_, fromServer := errors.AsType[*apierrors.StatusError](cause)
	switch {
	case cause == nil:
		return "Reachable"
	case errors.Is(cause, errSilentWatch):
		return "SilentWatch"
	case apierrors.IsUnauthorized(cause):
		return "Unauthorized"
	case apierrors.IsForbidden(cause):
		return "Forbidden"
	case apierrors.IsTooManyRequests(cause):
		return "Throttled"
	case fromServer:
		return "ServerError"
	case errors.Is(cause, syscall.ECONNREFUSED):
		return "ConnectionRefused"
	case errors.Is(cause, context.DeadlineExceeded), isNet && netErr.Timeout():
		return reasonTimeout
	default:
		return "ConnectionFailed"
	}
}
