package tunnel

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// maxBatch is how many chunks go to a reader in one write.
const maxBatch = 64

// Stream is one connection inside a session. One goroutine may send on it while another receives.
type Stream struct {
	session *Session
	id      uint64
	ctx     context.Context // It ends when the stream is reset or closed, or the session ends.
	abort   context.CancelCauseFunc
	// readable and writable wake the receiving and the sending goroutine.
	readable, writable chan struct{}

	// ending orders the frames that must not pass the end of this direction.
	ending sync.Mutex
	// mu guards the rest. It is never held during a write.
	mu     sync.Mutex
	closed bool

	// credit is how much this end may still send.
	credit    int
	sentEnd   bool
	sentSince bool // Something was sent since yieldIfIdle last looked.

	// window is the most that the other end may be ahead. Of that, buffered has arrived and promised may yet.
	window, buffered, promised int
	chunks                     []*chunk
	receivedEnd                bool
	// passed is how much has been passed on since a time, which tells whether the stream is busy.
	passed int
	since  time.Time
}

func newStream(session *Session, id uint64) *Stream {
	s := &Stream{
		session: session, id: id, readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
		credit: minWindow, window: minWindow, promised: minWindow,
	}
	s.ctx, s.abort = context.WithCancelCause(session.ctx)
	return s
}

// Session returns the session that the stream is in.
func (s *Stream) Session() *Session { return s.session }

// Context ends when the stream is reset or closed, or its session ends.
func (s *Stream) Context() context.Context { return s.ctx }

func wake(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// receive takes a frame from the session's reader, and never blocks.
func (s *Stream) receive(f frame, payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	switch f.kind {
	case frameData:
		if f.size > s.promised || s.receivedEnd {
			return protocolError("it sent data that stream %d had not allowed", s.id)
		}
		s.promised -= f.size
		s.buffered += f.size
		s.chunks = appendChunks(s.chunks, payload)
	case frameYield:
		if f.size > s.promised {
			return protocolError("it gave back credit that stream %d had not given", s.id)
		}
		s.promised -= f.size
		s.resize(s.window - f.size)
	case frameEnd:
		s.receivedEnd, s.promised = true, 0
	case frameCredit:
		if s.credit+f.size > maxWindow {
			return protocolError("it gave stream %d more credit than any window has", s.id)
		}
		s.credit += f.size
		wake(s.writable)
		return nil
	case frameReset:
		s.abort(ErrReset)
	}
	wake(s.readable)
	return nil
}

// resize needs s.mu.
func (s *Stream) resize(wanted int) {
	s.window = s.session.budget.resize(s.window, wanted, s.buffered+s.promised)
}

// WriteTo passes on what arrives, until the other end has no more. What arrived before a reset is passed on too.
func (s *Stream) WriteTo(to io.Writer) (total int64, err error) {
	for {
		aborted := context.Cause(s.ctx)
		batch, ended := s.takeBatch()
		switch {
		case len(batch) > 0:
			buffers := make(net.Buffers, len(batch))
			for i, c := range batch {
				buffers[i] = c.bytes[:c.used]
			}
			written, err := buffers.WriteTo(to)
			total += written
			if err != nil {
				return total, err
			}
			for _, c := range batch {
				chunks.Put(c)
			}
			s.grant(int(written))
		case ended:
			s.grant(0)
			return total, nil
		case aborted != nil:
			return total, aborted
		default:
			// A yield can leave the window open with nothing promised.
			s.grant(0)
			select {
			case <-s.readable:
			case <-s.ctx.Done():
			}
		}
	}
}

func (s *Stream) takeBatch() (batch []*chunk, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := min(len(s.chunks), maxBatch)
	batch = slices.Clone(s.chunks[:count])
	clear(s.chunks[:count])
	s.chunks = s.chunks[count:]
	return batch, s.receivedEnd && !s.closed
}

// arrivedWhole reports whether all that the other end had to send is here, or has been passed on.
func (s *Stream) arrivedWhole() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.receivedEnd && !s.closed
}

// grant notes that bytes were passed on, and gives the other end credit once enough of the window is free.
func (s *Stream) grant(passed int) {
	s.mu.Lock()
	credit := s.nextCredit(passed, time.Now())
	s.mu.Unlock()
	if credit > 0 {
		_ = s.session.write(frame{frameCredit, s.id, credit}, nil) // A failure ends the session.
	}
}

// nextCredit needs s.mu.
func (s *Stream) nextCredit(passed int, now time.Time) int {
	if s.closed {
		return 0
	}
	s.buffered -= passed
	if s.receivedEnd {
		s.resize(minWindow)
		return 0
	}
	if now.Sub(s.since) > busyWithin {
		s.passed, s.since = 0, now
	}
	s.passed += passed
	if s.window-s.buffered-s.promised < s.window/8 {
		return 0
	}
	wanted := s.window
	// A larger window helps only if the reader keeps up.
	if s.passed >= s.window/2 && s.buffered <= s.window/4 {
		wanted *= growth
		s.passed, s.since = 0, now
	}
	s.resize(wanted)
	credit := s.window - s.buffered - s.promised
	s.promised += credit
	return credit
}

// awaitCredit returns how much may be sent, once that is anything. With spend above zero, it takes up to that much.
func (s *Stream) awaitCredit(spend int) (int, error) {
	for s.ctx.Err() == nil {
		s.mu.Lock()
		credit := s.credit
		if spend > 0 {
			credit = min(credit, spend)
			s.credit -= credit
			s.sentSince = true
		}
		s.mu.Unlock()
		if credit > 0 {
			return credit, nil
		}
		select {
		case <-s.writable:
		case <-s.ctx.Done():
		}
	}
	return 0, context.Cause(s.ctx)
}

// Write sends data, and waits while the other end's reader is a window behind.
func (s *Stream) Write(data []byte) (written int, err error) {
	for written < len(data) {
		size, err := s.awaitCredit(min(len(data)-written, maxPayload))
		if err != nil {
			return written, err
		}
		if err := s.session.write(frame{frameData, s.id, size}, data[written:written+size]); err != nil {
			return written, err
		}
		written += size
	}
	return written, nil
}

// yieldIfIdle gives back what an idle stream has borrowed. Otherwise a few pooled connections would hold the whole budget.
func (s *Stream) yieldIfIdle() {
	s.mu.Lock()
	spare := s.credit - minWindow
	idle := !s.sentSince && !s.sentEnd && spare > 0
	if idle {
		s.credit = minWindow
	}
	s.sentSince = false
	s.mu.Unlock()
	if idle {
		// The end of the stream must not pass this frame, as it cancels all that was promised.
		s.sendUnlessEnded(frame{frameYield, s.id, spare})
	}
}

// CloseWrite says that no more data follows. The other direction stays open.
func (s *Stream) CloseWrite() { s.sendUnlessEnded(frame{kind: frameEnd, stream: s.id}) }

func (s *Stream) sendUnlessEnded(f frame) {
	s.ending.Lock()
	defer s.ending.Unlock()
	s.mu.Lock()
	ended := s.sentEnd || s.closed
	s.sentEnd = s.sentEnd || f.kind == frameEnd
	s.mu.Unlock()
	if !ended {
		_ = s.session.write(f, nil) // A failure ends the session.
	}
}

// Close frees the stream, and resets it unless both directions have ended.
func (s *Stream) Close() {
	s.mu.Lock()
	finished := s.sentEnd && s.receivedEnd
	needsReset := !s.closed && !finished && s.ctx.Err() == nil
	s.closed, s.chunks = true, nil
	s.buffered, s.promised = 0, 0
	s.resize(minWindow)
	s.mu.Unlock()

	s.abort(net.ErrClosed)
	if needsReset {
		_ = s.session.write(frame{kind: frameReset, stream: s.id}, nil) // A failure ends the session.
	}
	s.session.remove(s)
}
