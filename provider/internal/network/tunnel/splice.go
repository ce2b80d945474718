package tunnel

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// idleBuffer is all that a quiet connection holds. A busy one borrows a buffer for a whole frame.
	idleBuffer = 2 << 10
	// drainTimeout is how long a connection gets to take what arrived before its stream was reset.
	drainTimeout = time.Second
	// livenessInterval paces the checks for a peer that has gone while nothing reads from it.
	livenessInterval = 5 * time.Second
)

var frameBuffers = sync.Pool{New: func() any { return new([maxPayload]byte) }}

// Splice joins a TCP connection to a stream until both directions have ended, and closes both.
// A half-close passes as one, and any failure as a reset.
func Splice(conn *net.TCPConn, stream *Stream) {
	defer stream.Close()
	defer conn.Close()
	defer context.AfterFunc(stream.ctx, func() {
		_ = conn.SetReadDeadline(time.Now())
		_ = conn.SetWriteDeadline(time.Now().Add(drainTimeout))
	})()
	var closedWrite atomic.Bool
	watchLiveness(conn, stream, &closedWrite)

	sent := make(chan error, 1)
	go func() {
		err := send(stream, conn)
		if err != nil && stream.ctx.Err() == nil {
			stream.Close()
		}
		sent <- err
	}()
	_, err := stream.WriteTo(conn)
	if err == nil {
		closedWrite.Store(true)
		_ = conn.CloseWrite() // If the peer has gone, the next read says so.
	} else {
		stream.Close()
	}
	if cmp.Or(<-sent, err) != nil {
		Reset(conn)
	}
}

// Reset closes a connection so that its peer sees a failure, and not a clean end.
func Reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

// watchLiveness frees a connection whose peer went away after a half-close, which no read would notice.
// TCP's keep-alive finds that out, and an empty write asks for its verdict.
func watchLiveness(conn *net.TCPConn, stream *Stream, closedWrite *atomic.Bool) {
	time.AfterFunc(livenessInterval, func() {
		_, err := conn.Write(nil)
		switch {
		case closedWrite.Load() || stream.ctx.Err() != nil:
		case err != nil:
			stream.Close()
		default:
			watchLiveness(conn, stream, closedWrite)
		}
	})
}

// send reads no more than the stream has credit for, so that a stalled one holds no buffer.
func send(stream *Stream, from io.Reader) error {
	small, busy := make([]byte, idleBuffer), false
	for {
		credit, err := stream.awaitCredit(0)
		if err != nil {
			return err
		}
		if busy {
			large := frameBuffers.Get().(*[maxPayload]byte)
			busy, err = sendOnce(stream, from, large[:min(credit, maxPayload)])
			frameBuffers.Put(large)
		} else {
			busy, err = sendOnce(stream, from, small)
		}
		if errors.Is(err, io.EOF) {
			stream.CloseWrite()
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// sendOnce reports whether the buffer was filled, so that more is likely to be there.
func sendOnce(stream *Stream, from io.Reader, buffer []byte) (filled bool, err error) {
	count, readErr := from.Read(buffer)
	if _, err := stream.Write(buffer[:count]); err != nil {
		return false, err
	}
	return count == len(buffer), readErr
}

// acceptPause follows a failure to accept, as when no file descriptor is left.
const acceptPause = 50 * time.Millisecond

// Serve gives each connection of a TCP listener to a goroutine of its own, until the listener is closed.
func Serve(listener net.Listener, handle func(*net.TCPConn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			go handle(conn.(*net.TCPConn))
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptPause)
		}
	}
}
