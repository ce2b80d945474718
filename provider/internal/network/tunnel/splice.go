package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// idleBuffer is all that a quiet connection holds. A busy one borrows a buffer for a whole frame.
	idleBuffer = 2 << 10
	// drainTimeout is how long a connection gets to take what arrived before its stream was reset.
	drainTimeout = time.Second
)

var frameBuffers = sync.Pool{New: func() any { return new([maxPayload]byte) }}

// Splice joins a TCP connection to a stream until both directions have ended, and closes both.
// A half-close passes as one, and any failure as a reset.
func Splice(conn *net.TCPConn, stream *Stream) {
	defer stream.Close()
	defer conn.Close()
	// Until all has been passed on, any close is a reset. That includes the kernel's, if this process dies.
	_ = conn.SetLinger(0)
	stopWriting := func() { _ = conn.SetWriteDeadline(time.Now().Add(drainTimeout)) }
	defer context.AfterFunc(stream.session.ctx, stopWriting)()
	defer context.AfterFunc(stream.ctx, func() {
		_ = conn.SetReadDeadline(time.Now())
		// A peer that has sent all and gone must not cost a slow reader the rest.
		if !stream.arrivedWhole() {
			stopWriting()
		}
	})()

	peer := &socket{TCPConn: conn}
	var sending sync.WaitGroup
	defer sending.Wait()
	received := make(chan struct{})
	defer close(received)
	sending.Go(func() {
		err := send(stream, peer)
		if err == nil {
			err = peer.awaitLoss(received)
		}
		if err != nil && stream.ctx.Err() == nil {
			stream.Close()
		}
	})
	if _, err := stream.WriteTo(conn); err != nil {
		stream.Close()
		return
	}
	peer.closeWrite()
}

// Reset closes a connection so that its peer sees a failure, and not a clean end.
func Reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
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
