package follow

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// A stream that is quiet is probed after minProbe, and then at growing intervals.
	minProbe       = 20 * time.Second
	maxProbeDelay  = 3 * time.Minute
	minUrgentProbe = 2 * time.Second
	// checkInterval is how long a stream may take to bring what is due, and how often a sink that fell behind is looked at.
	checkInterval = 2 * time.Second
)

// follow reads each line as it is written, until the stream ends. It reports false if the node has no place for it.
func (r *reader) follow(ctx context.Context, v view, feeds []*feed, free func()) (n next, followed bool) {
	rs := r.readers
	streaming, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	place := &follower{isUrgent: func() bool { return r.look().request.Urgent }, stop: stop}
	if !rs.nodes.enter(v.node(), place) {
		return next{}, false
	}
	free()
	rs.options.Metrics.Followers.Inc()
	p := newPass(r, v, feeds, true)
	var watching sync.WaitGroup
	watching.Go(func() { p.watch(streaming); stop(errInterrupted) })
	_, err := r.read(streaming, stop, p)
	stop(nil)
	watching.Wait()
	rs.nodes.leave(v.node(), place)
	rs.options.Metrics.Followers.Dec()
	r.isQuiet = false
	if err == nil && r.look().request.Unwatched {
		_, err = r.refresh(ctx)
	}
	if err != nil {
		return r.failed(ctx, v, err), true
	}
	// Mostly the container has ended, and its status wakes the reader first.
	return r.afterIdle(r.look(), minPoll), true
}

// watch returns when the stream should end, or has.
func (p *pass) watch(ctx context.Context) {
	var probed, urgentSince time.Time
	for {
		v := p.reader.look()
		isWanted := func(f *feed) bool { return isFed(f) && f.isFor(v.request) }
		if v.run.stage == running && v.request.Mode != Follow || !slices.ContainsFunc(p.feeds, isWanted) {
			return
		}
		if v.request.Urgent && urgentSince.IsZero() {
			urgentSince = time.Now()
		}
		interval := probeInterval(v, min(p.quietFor(), time.Since(urgentSince)))
		pause := wait.Jitter(interval, 0.2)
		if v.run.stage != running || len(p.leftBehind(v)) > 0 {
			pause = checkInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-p.reader.nudged:
			continue
		case <-time.After(pause):
		}
		quiet := p.quietFor()
		if isOverdue(v, quiet) || v.run.stage != gone && slices.ContainsFunc(p.leftBehind(v), sink.Ready) {
			return
		}
		if min(quiet, time.Since(probed)) >= interval {
			if probed = time.Now(); p.hasStalled(ctx, v) {
				return
			}
		}
	}
}

// leftBehind returns the sinks that lack lines which this pass does not bring them.
func (p *pass) leftBehind(v view) []sink {
	return slices.DeleteFunc(slices.Clone(p.reader.readers.sinks), func(s sink) bool {
		return !s.isFor(v.request) || hasFed(p.feeds, s.name) || s.Progress(v.run.Run).Ended
	})
}

func probeInterval(v view, quiet time.Duration) time.Duration {
	least := minProbe
	if v.request.Urgent {
		least = minUrgentProbe
	}
	return min(max(quiet/2, least), maxProbeDelay)
}

// isOverdue reports whether the stream of a container that has ended should have ended too.
// If the log is going, the stream may be the only way left to its last line, and gets longer.
func isOverdue(v view, quiet time.Duration) bool {
	switch {
	case v.run.stage == running:
		return false
	case v.run.stage == gone || v.request.Urgent:
		return quiet >= requestTimeout
	default:
		return quiet >= checkInterval
	}
}

// stamps are the times of the last record of a log, and of the last line that its stream has brought.
type stamps struct{ inLog, inStream int64 }

// hasStalled reports whether the log has a last line that the stream does not bring.
func (p *pass) hasStalled(ctx context.Context, v view) bool {
	if v.run.stage == gone || p.reader.readers.lanes.routine.limiter.Wait(ctx) != nil {
		return false
	}
	record, err := p.reader.probe(ctx, v)
	if err != nil && reasonOf(err) == absent {
		_, _ = p.reader.refresh(ctx) // The next probe tries again.
	}
	last := parseLine(record)
	found := stamps{inLog: last.Time.UnixNano(), inStream: p.lastStamp.Load()}
	// The last record of a long line has a time of its own. A second stream that ends at the same line shows that it is one.
	isExplained := found.inLog == found.inStream || found == p.reader.stalledAt && found.inStream != 0
	if err != nil || last.Time.IsZero() || isExplained || sleep(ctx, checkInterval) != nil || p.quietFor() < checkInterval {
		return false
	}
	p.reader.stalledAt = found
	return true
}
