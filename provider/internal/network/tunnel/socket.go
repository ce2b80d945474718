package tunnel

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

// livenessInterval paces the checks for a peer that has gone after a half-close.
const livenessInterval = 5 * time.Second

// socket is a TCP connection that tells a peer which has ended from one which has failed, where a read alone cannot.
type socket struct {
	*net.TCPConn
	closedWrite atomic.Bool
}

// Read never reports a reset as io.EOF. The kernel tells only one call of a reset, and if that is a write, a read sees a clean end.
func (s *socket) Read(data []byte) (int, error) {
	count, err := s.TCPConn.Read(data)
	if errors.Is(err, io.EOF) && s.writeSawReset() {
		err = syscall.ECONNRESET
	}
	return count, err
}

// writeSawReset reports whether the connection has failed, and its error has been collected.
// An error that still waits after a clean end came later than that end.
func (s *socket) writeSawReset() (collected bool) {
	raw, err := s.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		if _, err := syscall.Getpeername(int(fd)); err != nil {
			waiting, _ := syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_ERROR)
			collected = waiting == 0
		}
	})
	// A connection that both sides have ended has no peer either.
	return collected && !s.closedWrite.Load()
}

// closeWrite ends this direction cleanly, and lets the kernel send the rest after a close.
func (s *socket) closeWrite() {
	s.closedWrite.Store(true)
	_ = s.SetLinger(-1)
	_ = s.CloseWrite() // If the peer has gone, the next read says so.
}

// awaitLoss returns an error if a peer that has half-closed goes away before stop is closed. No read would notice that.
// TCP's keep-alive finds it out, and an empty write asks for its verdict.
func (s *socket) awaitLoss(stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(livenessInterval):
		}
		if _, err := s.Write(nil); err != nil && !s.closedWrite.Load() {
			return err
		}
	}
}
