package follow

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/farnode/farnode/provider/internal/logs"
)

const (
	keepSink   = "keep"
	exportSink = "export"

	// writeTimeout is how long one batch waits for room in a sink, and maxDelay how far a slow sink may hold the other back.
	writeTimeout = 2 * time.Second
	maxDelay     = 10 * time.Second
)

var errUnwanted = errors.New("the log is no longer to be kept")

type sink struct {
	logs.Sink
	name string
}

func (s sink) isFor(request Request) bool { return s.name == exportSink || request.Keep }

// feed is a sink during one step.
type feed struct {
	sink
	position logs.Position
	// delay is how long the stream has waited for the sink, less how long it has since waited for the remote.
	delay time.Duration
	// dropped says that the step goes on without it.
	dropped atomic.Bool
}

// feeds returns the sinks that take lines now. waits says that some other has no room, or has yet to settle.
func (r *reader) feeds(v view) (feeds []*feed, waits bool) {
	for _, s := range r.readers.sinks {
		if !s.isFor(v.request) {
			continue
		}
		isReady := s.Ready()
		switch progress := s.Progress(v.run.Run); {
		case progress.Ended:
			// Nobody asks whether the log of a pod that has gone is settled.
			waits = waits || !progress.Settled && v.released.IsZero()
		case isReady:
			feeds = append(feeds, &feed{sink: s, position: progress.Position})
		default:
			waits = true
		}
	}
	return feeds, waits
}

func isFed(f *feed) bool { return !f.dropped.Load() }

// hasFed reports whether a sink is among the feeds that still take lines.
func hasFed(feeds []*feed, name string) bool {
	return slices.ContainsFunc(feeds, func(f *feed) bool { return f.name == name && isFed(f) })
}

// write gives a sink a batch, or drops its feed.
func (r *reader) write(ctx context.Context, f *feed, batch logs.Batch) {
	began := time.Now()
	err := r.writeIfWanted(ctx, f.sink, batch)
	if err == nil {
		f.position = batch.Position
		if batch.Gap {
			r.readers.options.Metrics.Gaps.WithLabelValues(f.name).Inc()
		}
	}
	if f.delay += time.Since(began); err != nil || f.delay > maxDelay {
		f.dropped.Store(true)
		r.nudge()
	}
}

func (r *reader) writeIfWanted(ctx context.Context, s sink, batch logs.Batch) error {
	if s.name == keepSink {
		r.keeping.Lock()
		defer r.keeping.Unlock()
	}
	v := r.look()
	if !s.isFor(v.request) {
		return errUnwanted
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	batch.Run, batch.Host = v.run.Run, v.request.Host
	return s.Write(ctx, batch)
}
