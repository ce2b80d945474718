package follow

import (
	"context"

	"github.com/farnode/farnode/provider/internal/logs"
)

// ending is where a pass has ended.
type ending struct {
	// position is that of the last whole line.
	position logs.Position
	// rest is a line with no newline yet. The sinks get it only when no more can come.
	rest logs.Line
	// isFinal says that the stream ended without an error, as it does at the container's end.
	isFinal bool
	// followed says that it was a follower's, which began before the container was known to have ended.
	followed bool
}

// through returns the position that includes the rest.
func (e ending) through() logs.Position {
	if len(e.rest.Text) == 0 {
		return e.position
	}
	return e.position.Next(e.rest)
}

// reaches reports whether it has all of the log that another has.
func (e ending) reaches(other ending) bool {
	if order := e.through().Compare(other.through()); order != 0 {
		return order > 0
	}
	return len(e.rest.Text) == 0 || len(other.rest.Text) > 0 && len(e.rest.Text) >= len(other.rest.Text)
}

// isConfirmed reports whether a read of a container that has ended got all of its log.
// An API server that loses the kubelet in mid-stream ends its answer as if all were well, so it takes a second opinion.
func (r *reader) isConfirmed(ctx context.Context, p *pass, now, before ending) (bool, error) {
	// The container may have been restarted since the pass began.
	v := r.look()
	if isRepeated := before.isFinal && !before.followed && before.through() == now.through(); isRepeated || v.run.stage == gone {
		return true, nil
	}
	record, err := r.probe(ctx, v)
	if len(record) == 0 {
		return err == nil && now.through().IsZero(), err
	}
	last := parseLine(record)
	return err == nil && last.Time.UnixNano() == p.lastStamp.Load() && (logs.Position{}).Next(last).Sum == now.through().Sum, err
}

// finish ends the run for each feed. One that does not stand at the log's known end has a gap.
func (r *reader) finish(ctx context.Context, feeds []*feed) {
	end := r.furthest
	for _, f := range feeds {
		if !isFed(f) {
			continue
		}
		batch := logs.Batch{Position: f.position, End: true, Gap: !end.isFinal || f.position != end.position}
		if len(end.rest.Text) > 0 && end.through().Compare(f.position) > 0 {
			batch.Lines, batch.Position = []logs.Line{end.rest}, end.through()
			// A gap comes before its batch's lines, and what may be missing after the rest belongs after it.
			if !end.isFinal {
				r.write(ctx, f, logs.Batch{Lines: batch.Lines, Position: batch.Position, Gap: f.position != end.position})
				batch.Lines = nil
			}
		}
		if isFed(f) {
			r.write(ctx, f, batch)
		}
	}
}
