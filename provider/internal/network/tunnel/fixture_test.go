package tunnel

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// link is one end of a connection with a delay. Its writes never block, since synctest's clock stands while anything waits for a mutex.
type link struct {
	in, out chan packet
	delay   time.Duration
	rest    []byte
	closed  chan struct{}
	closing sync.Once
	// dead drops everything in both directions, a close included.
	dead *atomic.Bool
}

// packet with no data is the close.
type packet struct {
	data []byte
	due  time.Time
}

func newLinks(delay time.Duration) (a, b *link) {
	there, back, dead := make(chan packet, 1<<16), make(chan packet, 1<<16), &atomic.Bool{}
	return &link{in: back, out: there, delay: delay, closed: make(chan struct{}), dead: dead},
		&link{in: there, out: back, delay: delay, closed: make(chan struct{}), dead: dead}
}

func (l *link) Write(data []byte) (int, error) {
	if !l.dead.Load() {
		l.out <- packet{slices.Clone(data), time.Now().Add(l.delay)}
	}
	return len(data), nil
}

func (l *link) Read(data []byte) (int, error) {
	if len(l.rest) == 0 {
		var next packet
		select {
		case next = <-l.in:
		case <-l.closed:
			return 0, net.ErrClosed
		}
		select {
		case <-time.After(time.Until(next.due)):
		case <-l.closed:
			return 0, net.ErrClosed
		}
		if next.data == nil {
			return 0, io.EOF
		}
		l.rest = next.data
	}
	count := copy(data, l.rest)
	l.rest = l.rest[count:]
	return count, nil
}

func (l *link) Close() error {
	l.closing.Do(func() {
		close(l.closed)
		_, _ = l.Write(nil)
	})
	return nil
}

// end is a running session that hands the test each stream which the other end opens.
type end struct {
	*Session
	accepted chan *Stream
}

func startEnd(t *testing.T, conn io.ReadWriteCloser, side Side) end {
	e := end{NewSession(t.Context(), conn, side), make(chan *Stream, 2*MaxStreams)}
	go func() {
		_ = e.Run(func(stream *Stream, _ []byte) {
			e.accepted <- stream
			<-t.Context().Done()
		})
	}()
	return e
}

type pair struct {
	farnode, relay end
	link           *link
}

func newPair(t *testing.T, roundTrip time.Duration) pair {
	a, b := newLinks(roundTrip / 2)
	return pair{startEnd(t, a, Farnode), startEnd(t, b, Relay), a}
}

// open returns both ends of a new stream.
func (p pair) open(t *testing.T) (near, far *Stream) {
	t.Helper()
	near, err := p.relay.Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	return near, <-p.farnode.accepted
}

// checkEmpty needs a synctest bubble.
func (p pair) checkEmpty(t *testing.T) {
	t.Helper()
	synctest.Wait()
	for _, e := range []end{p.farnode, p.relay} {
		if err := context.Cause(e.ctx); err != nil {
			t.Errorf("side %d has ended: %v", e.side, err)
		}
		if streams, lent := e.countStreams(), e.lent(); streams != 0 || lent != 0 {
			t.Errorf("side %d holds %d streams, and has lent %d bytes", e.side, streams, lent)
		}
	}
}

func (s *Session) countStreams() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.streams)
}

func (s *Session) lent() int {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.budget.lent
}

func (s *Stream) sizes() (window, buffered, chunks int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.window, s.buffered, len(s.chunks)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func readAll(stream *Stream) (string, error) {
	var text bytes.Buffer
	_, err := stream.WriteTo(&text)
	return text.String(), err
}

func sendAll(stream *Stream, text string) {
	_, _ = io.WriteString(stream, text)
	stream.CloseWrite()
}

// flood sends until the stream ends.
func flood(stream *Stream) {
	for err := error(nil); err == nil; {
		_, err = stream.Write(noise())
	}
}

func encode(kind frameKind, stream uint64, size int) []byte {
	data := frame{kind, stream, size}.appendTo(nil)
	if kind == frameOpen || kind == frameData {
		data = append(data, make([]byte, size)...)
	}
	return data
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
