package follow

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxPass has a long read give its worker to others. It goes on where it was.
	maxPass = 2 * time.Minute
	// minHeld is how long a stream must stay open to count as having worked.
	minHeld = 10 * time.Second

	minSinkWait = 100 * time.Millisecond
	maxSinkWait = 5 * time.Second
	// maxReleased is how long the log of a host pod that has gone waits for a sink. Without a bound, an outage would fill the memory.
	maxReleased = 10 * time.Minute
)

// step does the next thing for a run. free gives its worker back.
func (r *reader) step(ctx context.Context, limiter *rate.Limiter, free func()) next {
	v := r.look()
	feeds, waits := r.feeds(v)
	switch {
	case len(feeds) == 0 && waits:
		return r.awaitSinks(v)
	case len(feeds) == 0, v.run.stage == running && v.request.Mode == AtEnd:
		return next{done: true}
	case v.run.stage == gone:
		r.finish(ctx, feeds)
		return r.afterFinish()
	}
	isFirstTry := r.failing == streak{}
	if pause := r.readers.nodes.admit(v.pod().Namespace, v.node(), v.request.Urgent && isFirstTry); pause > 0 {
		return next{after: pause, isRetry: true}
	}
	if limiter.Wait(ctx) != nil {
		return next{done: true}
	}
	switch {
	case v.request.Mode == IfGone:
		return r.endIfGone(ctx, v)
	case v.run.stage != running:
		return r.readToEnd(ctx, v, feeds)
	case v.request.Mode == Follow:
		if n, followed := r.follow(ctx, v, feeds, free); followed {
			return n
		}
	}
	return r.poll(ctx, v, feeds)
}

func (r *reader) awaitSinks(v view) next {
	if !v.released.IsZero() && time.Since(v.released) > maxReleased {
		r.readers.options.Metrics.Gaps.WithLabelValues(exportSink).Inc()
		return next{done: true}
	}
	return next{after: r.waiting.delay(minSinkWait, maxSinkWait), isRetry: true}
}

func (r *reader) afterFinish() next {
	v := r.look()
	if feeds, waits := r.feeds(v); len(feeds) == 0 && !waits {
		return next{done: true}
	}
	return r.awaitSinks(v)
}

func (r *reader) endIfGone(ctx context.Context, v view) next {
	if _, err := r.refresh(ctx); err != nil {
		return r.failed(ctx, v, err)
	}
	return next{done: r.look().run.stage != gone}
}

// read makes a pass, and remembers where it ended.
func (r *reader) read(ctx context.Context, stop context.CancelCauseFunc, p *pass) (ending, error) {
	rest, err := p.run(ctx, stop)
	isFinal := p.follows || p.view.run.stage != running
	if err == nil && (len(rest.Text) > 0 || p.view.run.stage != running) {
		err = p.verify(ctx, rest.Time)
	}
	now := ending{position: p.position, isFinal: err == nil && isFinal, followed: p.follows}
	if p.verified {
		now.rest = p.withTime(rest)
	}
	// A pass that fails at once says nothing of the log, and one that nothing vouches for may be of another.
	isTelling := p.verified
	if now.through().IsZero() {
		isTelling = err == nil
	}
	hasWorked := err == nil || p.follows && p.opened && time.Since(p.began) > minHeld
	switch {
	case isTelling && now.reaches(r.furthest):
		r.furthest = now
	case hasWorked:
		// The log has been rotated, and its old file may have had more.
		r.furthest.isFinal = false
	}
	r.latest = now
	if p.delivered {
		r.idle, r.waiting = streak{}, streak{}
	}
	if hasWorked || p.delivered {
		r.failing, r.absences = streak{}, 0
	}
	return now, err
}

// readOnce reads what is there.
func (r *reader) readOnce(ctx context.Context, p *pass) (ending, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(maxPass, func() { stop(errInterrupted) }).Stop()
	return r.read(ctx, stop, p)
}

func (r *reader) readToEnd(ctx context.Context, v view, feeds []*feed) next {
	p, before := newPass(r, v, feeds, false), r.latest
	now, err := r.readOnce(ctx, p)
	isConfirmed := false
	if err == nil {
		isConfirmed, err = r.isConfirmed(ctx, p, now, before)
	}
	switch {
	case err != nil:
		return r.failed(ctx, v, err)
	case !isConfirmed:
		r.furthest.isFinal = false
		return next{after: r.idle.delay(minUrgentRetry, maxRetry)}
	}
	r.finish(ctx, feeds)
	return r.afterFinish()
}
