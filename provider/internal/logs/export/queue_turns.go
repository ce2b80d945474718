package export

import (
	"context"
	"slices"
	"time"
)

// linger is how long a few lines wait for others to share their request.
const linger = 100 * time.Millisecond

// turn is the first chunks of a run, which stay in the queue until they are acknowledged.
type turn struct {
	run    *run
	chunks int
}

// await returns when enough waits for a request, or something has for long enough, or ctx has ended.
// It reports whether anything waits.
func (q *queue) await(ctx context.Context, enough int) bool {
	var lingered <-chan time.Time
	for {
		runs, size := q.backlog()
		if size >= enough || ctx.Err() != nil {
			return runs > 0
		}
		if runs > 0 && lingered == nil {
			lingered = time.After(linger)
		}
		select {
		case <-lingered:
			return true
		case <-ctx.Done():
		case <-q.arrived:
		}
	}
}

func (q *queue) backlog() (runs, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting), q.size
}

// next returns a request of about limit bytes: the quiet runs first, and then the loud ones in turn.
func (q *queue) next(limit int) (all request, turns []turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, quiet := range []bool{true, false} {
		// The first of each sort always has a turn, so that neither a long line nor a loud run starves.
		isFirst := true
		for _, r := range q.waiting {
			if isQuiet := r.size <= quietSize; isQuiet != quiet {
				continue
			}
			p, chunks := r.head(limit)
			if !isFirst && p.size() > limit {
				break
			}
			all, turns = append(all, p), append(turns, turn{r, chunks})
			limit, isFirst = limit-p.size(), false
		}
	}
	return all, turns
}

// head joins the run's first chunk with those that fit beside it.
func (r *run) head(limit int) (p part, chunks int) {
	p.source = r.chunks[0].source
	limit -= p.source.size()
	for _, c := range r.chunks {
		if limit -= c.size; limit < 0 && chunks > 0 {
			break
		}
		p.records = append(p.records, c.records...)
		chunks++
	}
	return p, chunks
}

// acknowledge frees what next returned, and sends the runs that have more to the back.
func (q *queue) acknowledge(turns []turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	served := map[*run]bool{}
	var unfinished []*run
	for _, t := range turns {
		r := t.run
		for _, c := range r.chunks[:t.chunks] {
			q.resize(r, -c.size)
			q.advance(r, c.checkpoint, len(c.records))
		}
		served[r] = true
		if r.chunks = slices.Delete(r.chunks, 0, t.chunks); len(r.chunks) > 0 {
			unfinished = append(unfinished, r)
		} else {
			r.chunks = nil
		}
	}
	q.waiting = append(slices.DeleteFunc(q.waiting, func(r *run) bool { return served[r] }), unfinished...)
	q.wakeWriters()
}
