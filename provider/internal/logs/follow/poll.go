package follow

import (
	"context"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	minPoll       = 2 * time.Second
	maxPoll       = 10 * time.Second
	minUrgentPoll = 250 * time.Millisecond
	maxUrgentPoll = time.Second
	// pollRest is how many times as long as a poll took the next one waits, since each has the kubelet parse the whole file.
	pollRest = 20
	// untilWoken is a wait that only a change ends.
	untilWoken time.Duration = math.MaxInt64
)

// poll reads what a running container has written since. While that is nothing, it only looks at the last line.
func (r *reader) poll(ctx context.Context, v view, feeds []*feed) next {
	r.readers.options.Metrics.Polls.Inc()
	began := time.Now()
	err := r.readIfChanged(ctx, v, feeds)
	if err == nil && v.request.Unwatched {
		_, err = r.refresh(ctx)
	}
	if err != nil {
		return r.failed(ctx, v, err)
	}
	// The container has gone on since any stream ended.
	r.furthest.isFinal = false
	if v.request.Mode == Once && r.look().run.stage == running && !slices.ContainsFunc(feeds, isDropped) {
		// No sink remembers a read that found no line, so the reader stays. Otherwise the next Update would start another.
		return next{done: !r.latest.position.IsZero(), after: untilWoken}
	}
	return r.afterIdle(v, min(max(minPoll, pollRest*time.Since(began)), maxPoll))
}

func isDropped(f *feed) bool { return !isFed(f) }

func (r *reader) readIfChanged(ctx context.Context, v view, feeds []*feed) error {
	isBehind := func(f *feed) bool { return f.position.Compare(r.latest.position) < 0 }
	var probed *uint32
	if r.isQuiet && !slices.ContainsFunc(feeds, isBehind) {
		record, err := r.probe(ctx, v)
		probed = new(crc32.ChecksumIEEE(record))
		if err != nil || r.probed != nil && *r.probed == *probed {
			return err
		}
	}
	p := newPass(r, v, feeds, false)
	_, err := r.readOnce(ctx, p)
	r.isQuiet, r.probed = err == nil && !p.delivered, nil
	if err == nil {
		r.probed = probed
	}
	return err
}

// afterIdle returns when to look again at a container that ran when the step began.
func (r *reader) afterIdle(v view, least time.Duration) next {
	switch {
	case r.look().run.stage != running:
		return next{}
	case v.request.Urgent:
		return next{after: r.idle.delay(minUrgentPoll, maxUrgentPoll)}
	default:
		return next{after: wait.Jitter(r.idle.delay(least, maxPoll), 0.2)}
	}
}
