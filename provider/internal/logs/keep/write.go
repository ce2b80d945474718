package keep

import (
	"context"
	"errors"
	"io/fs"

	"github.com/farnode/farnode/provider/internal/logs"
)

// Write is part of [logs.Sink]. It takes a batch that the disk does not, and the log then says that lines are missing.
// To refuse it would keep a finished copy in its owner's quota for as long as the disk is full.
func (s *Store) Write(ctx context.Context, batch logs.Batch) error {
	if err := checkRun(batch.Run); err != nil {
		return err
	}
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.endTurn()
	x := s.leading()
	if x == nil || x.checkLease() != nil {
		return errNotLeading
	}
	r := s.begin(x, batch.Run)
	if r == nil {
		return nil
	}
	for f := range framesOf(batch, int(min(s.segmentSize(), maxFrame)), s.buffer) {
		s.writeFrame(x, r, f)
		s.tidy(x)
	}
	s.locked(func() { r.position, r.ended = batch.Position, batch.End })
	return nil
}

// begin returns the run to write to, or nil for one that is not wanted any more.
func (s *Store) begin(x *index, id logs.Run) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := x.find(id)
	if r == nil && !x.isSuperseded(id) {
		r = &run{id: id}
		x.add(r)
		x.forgetSuperseded(id.Pod)
	}
	return r
}

func (s *Store) writeFrame(x *index, r *run, f frame) {
	// Only the holder of the turn changes lost.
	if r.lost {
		f = f.seal(f.flags()|flagLost, f.position())
	}
	err := s.append(x, r, f)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = s.append(x, r, f)
	case isFull(err) && s.now().Sub(s.freedInVain) > freeAgainAfter:
		s.free(x, len(f))
		if err = s.append(x, r, f); err != nil {
			s.freedInVain = s.now()
		}
	}
	s.locked(func() {
		s.setProblem(err)
		if r.lost = err != nil; r.lost {
			s.dropped[writeFailed] += int64(len(f))
		}
	})
}

// append writes a frame at the end of a run, and holds the limits.
func (s *Store) append(x *index, r *run, f frame) error {
	var g *segment
	s.locked(func() { g = s.segmentFor(x, r, len(f)) })
	err := s.writeFile(s.path(g.fileName), f, g.size)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		g.closed = true
	case x.find(r.id) != r:
		// Its pod was dropped meanwhile.
		x.toDelete = append(x.toDelete, g.fileName)
	default:
		x.grow(r, g, int64(len(f)), s.now())
		if f.flags()&flagCommit != 0 {
			// The limits may drop the run at once, and its marker must say whether it has ended.
			r.position, r.ended = f.position(), f.flags()&flagEnd != 0
		}
		s.holdContainerLimit(x, r.id)
		s.holdTotal(x)
	}
	return err
}

// segmentFor returns the run's last segment if that takes size more bytes, and otherwise a new one.
func (s *Store) segmentFor(x *index, r *run, size int) *segment {
	next := &segment{fileName: fileName{run: r.id, generation: x.generation, kind: kindSegment}}
	last := r.last()
	if last == nil {
		return next
	}
	isOpen := last.generation == x.generation && !last.isMarker() && !last.closed
	if isOpen && last.size+int64(size) <= s.segmentSize() {
		return last
	}
	next.offset = last.end()
	return next
}
