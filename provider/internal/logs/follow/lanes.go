package follow

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
)

// lane is a queue of readers with workers and a rate of its own, so that no kind of read waits behind another.
type lane struct {
	queue   workqueue.TypedInterface[*reader]
	workers chan struct{}
	limiter *rate.Limiter
}

// lanes bound what logs ask of the remote.
type lanes struct {
	// urgent is for logs that are about to go. It has many workers, since the pods of a node that has died each hold one for long.
	urgent *lane
	// prompt is for a container that has just started or ended.
	prompt *lane
	// routine is for polls, probes and retries.
	routine *lane
	// backlog is for containers that ended before this process looked.
	backlog *lane
}

func newLanes() lanes {
	with := func(workers, perSecond int) *lane {
		return &lane{workqueue.NewTyped[*reader](), make(chan struct{}, workers), rate.NewLimiter(rate.Limit(perSecond), perSecond)}
	}
	return lanes{urgent: with(256, 200), prompt: with(32, 100), routine: with(16, 50), backlog: with(4, 20)}
}

// serve runs the steps of a lane until ctx ends, and waits for them.
func (rs *Readers) serve(ctx context.Context, l *lane) {
	var steps sync.WaitGroup
	defer steps.Wait()
	context.AfterFunc(ctx, l.queue.ShutDown)
	for {
		l.workers <- struct{}{}
		r, _ := l.queue.Get()
		if ctx.Err() != nil {
			return
		}
		l.queue.Done(r)
		free := sync.OnceFunc(func() { <-l.workers })
		if !rs.begin(r, l) {
			free()
			continue
		}
		steps.Go(func() {
			defer free()
			rs.end(r, r.step(ctx, l.limiter, free))
		})
	}
}

// begin reports whether the reader still waits in this lane. It may have moved to a faster one.
func (rs *Readers) begin(r *reader, l *lane) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.lane != l {
		return false
	}
	r.lane, r.busy, r.woken = nil, true, false
	return true
}

// next is what follows a step.
type next struct {
	after time.Duration
	// isRetry keeps an urgent reader that fails out of the way of the others.
	isRetry bool
	done    bool
}

func (rs *Readers) end(r *reader, n next) {
	rs.mu.Lock()
	r.busy = false
	retires := n.done && !r.woken
	switch {
	case r.woken:
		rs.wakeLocked(r)
	case retires:
		rs.removeLocked(r)
	default:
		rs.sleepLocked(r, n)
	}
	host := r.request.Host
	rs.mu.Unlock()
	if retires {
		rs.done.Notify(host)
	}
}

func (rs *Readers) sleepLocked(r *reader, n next) {
	l := rs.lanes.routine
	switch {
	case r.request.Urgent && !n.isRetry:
		l = rs.lanes.urgent
	case r.isOld:
		l = rs.lanes.backlog
	}
	var timer *time.Timer
	timer = time.AfterFunc(n.after, func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		if r.timer == timer {
			r.enterLocked(l)
		}
	})
	r.timer = timer
}

// wakeLocked has a reader look at what has changed, at once or as soon as its step ends.
func (rs *Readers) wakeLocked(r *reader) {
	switch {
	case r.busy:
		r.woken = true
		r.nudge()
	case r.request.Urgent:
		r.enterLocked(rs.lanes.urgent)
	case r.isOld:
		r.enterLocked(rs.lanes.backlog)
	default:
		r.enterLocked(rs.lanes.prompt)
	}
}

func (r *reader) enterLocked(l *lane) {
	if r.timer != nil {
		r.timer.Stop()
	}
	r.timer, r.lane = nil, l
	l.queue.Add(r)
}
