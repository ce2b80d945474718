package tunnel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// pingInterval also keeps proxies from taking the tunnel for idle.
	pingInterval = time.Second
	// SilenceTimeout is how long the other end may send nothing before the tunnel counts as dead.
	SilenceTimeout = 7 * time.Second
	// maxRefusals bounds the resets that wait to be sent for streams past MaxStreams.
	maxRefusals = MaxStreams
)

// The causes for which a session or a stream ends.
var (
	ErrClosed         = errors.New("the tunnel was closed")
	ErrSilent         = fmt.Errorf("nothing came through the tunnel for %s", SilenceTimeout)
	ErrTooManyStreams = fmt.Errorf("the tunnel carries its limit of %d connections", MaxStreams)
	ErrReset          = errors.New("the other end reset the stream")
)

// Side tells the two ends apart, so that their streams get different numbers.
type Side uint64

// The sides.
const (
	Farnode Side = 1
	Relay   Side = 2
)

// Handler is given each stream that the other end opens, and what that said it is for. The stream is closed when it returns.
type Handler func(stream *Stream, purpose []byte)

// Session is one end of a tunnel.
type Session struct {
	conn   io.ReadWriteCloser
	side   Side
	ctx    context.Context // It ends with the session, and its cause says why.
	end    context.CancelCauseFunc
	budget budget
	// heard says that a frame came since the watchdog last looked.
	heard atomic.Bool
	// refusals are sent by another goroutine, since the one that reads must never wait for a write.
	refusals chan uint64

	// writing guards conn's writes and the buffer for them.
	writing sync.Mutex
	buffer  []byte

	// mu guards streams and nextID. A stream keeps its place until it is closed at this end.
	mu      sync.Mutex
	streams map[uint64]*Stream
	nextID  uint64
}

// NewSession returns a session that lasts until ctx ends or the tunnel fails, and then closes conn. Call Run.
func NewSession(ctx context.Context, conn io.ReadWriteCloser, side Side) *Session {
	s := &Session{conn: conn, side: side, nextID: uint64(side), streams: map[uint64]*Stream{}, refusals: make(chan uint64, maxRefusals)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	return s
}

// Context ends with the session.
func (s *Session) Context() context.Context { return s.ctx }

// Close ends the session and all its streams.
func (s *Session) Close(cause error) { s.end(cause) }

// Run serves the session, and returns why it ended.
func (s *Session) Run(handle Handler) error {
	go s.keepHouse()
	go s.watchSilence()
	go func() { s.end(s.read(handle)) }()
	<-s.ctx.Done()
	return context.Cause(s.ctx)
}

// Open starts a stream. It does not wait for the other end, which answers with a reset if it refuses.
func (s *Session) Open(purpose []byte) (*Stream, error) {
	if len(purpose) > maxPayload {
		return nil, fmt.Errorf("a stream's purpose has %d bytes, and the limit is %d", len(purpose), maxPayload)
	}
	s.mu.Lock()
	id := s.nextID
	s.nextID += 2
	s.mu.Unlock()
	stream, err := s.add(id)
	if err != nil {
		return nil, err
	}
	if err := s.write(frame{frameOpen, id, len(purpose)}, purpose); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

func (s *Session) add(id uint64) (*Stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams[id] != nil {
		return nil, protocolError("it opened stream %d twice", id)
	}
	if len(s.streams) >= MaxStreams {
		return nil, ErrTooManyStreams
	}
	s.streams[id] = newStream(s, id)
	return s.streams[id], nil
}

func (s *Session) get(id uint64) *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[id]
}

// remove leaves alone a newer stream with the same number, which would otherwise escape MaxStreams.
func (s *Session) remove(stream *Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams[stream.id] == stream {
		delete(s.streams, stream.id)
	}
}

func (s *Session) write(f frame, payload []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.ctx.Err() == nil {
		s.buffer = append(f.appendTo(s.buffer[:0]), payload...)
		if _, err := s.conn.Write(s.buffer); err != nil {
			s.end(fmt.Errorf("%w: %s", ErrClosed, err.Error()))
		}
	}
	return context.Cause(s.ctx)
}

func (s *Session) read(handle Handler) error {
	from, buffer := bufio.NewReaderSize(s.conn, 64<<10), make([]byte, maxPayload)
	for {
		f, payload, err := readFrame(from, buffer)
		if errors.Is(err, io.EOF) {
			// As a cause, io.EOF would pass for the clean end of a stream.
			return ErrClosed
		}
		if err != nil {
			return err
		}
		s.heard.Store(true)
		if f.kind == frameOpen {
			err = s.accept(f.stream, payload, handle)
		} else if stream := s.get(f.stream); stream != nil {
			// Frames for a stream that this end has closed were on their way by then.
			err = stream.receive(f, payload)
		}
		if err != nil {
			return err
		}
	}
}

// maxRelayPurpose bounds what each stream of a relay can make farnode hold.
const maxRelayPurpose = 256

func (s *Session) accept(id uint64, purpose []byte, handle Handler) error {
	if id%2 == uint64(s.side)%2 {
		return protocolError("it opened stream %d, whose number is this end's", id)
	}
	if s.side == Farnode && len(purpose) > maxRelayPurpose {
		return protocolError("it opened a stream with a purpose of %d bytes", len(purpose))
	}
	stream, err := s.add(id)
	if errors.Is(err, ErrTooManyStreams) {
		select {
		case s.refusals <- id:
			return nil
		default:
			return protocolError("it goes on opening streams past the limit")
		}
	}
	if err != nil {
		return err
	}
	purpose = slices.Clone(purpose)
	go func() {
		defer stream.Close()
		handle(stream, purpose)
	}()
	return nil
}

// keepHouse sends what no stream asks for: pings, refusals, and the credit of idle streams.
func (s *Session) keepHouse() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case id := <-s.refusals:
			_ = s.write(frame{kind: frameReset, stream: id}, nil) // A failure ends the session.
		case <-ticker.C:
			_ = s.write(frame{kind: framePing}, nil)
			s.mu.Lock()
			streams := slices.Collect(maps.Values(s.streams))
			s.mu.Unlock()
			for _, stream := range streams {
				stream.yieldIfIdle()
			}
		}
	}
}

// watchSilence notices a tunnel that has died without closing. Any frame counts, since a ping can queue behind much data.
// It counts ticks and not time, so that a process which was paused does not blame the other end.
func (s *Session) watchSilence() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for silent := time.Duration(0); silent < SilenceTimeout; {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		silent += pingInterval
		if s.heard.Swap(false) {
			silent = 0
		}
	}
	s.end(ErrSilent)
}
