package sandbox

import (
	"net"
	"sync"
)

// A wire carries a Link's connections, and can stall or reset them all.
type wire struct {
	mu sync.Mutex
	// open is closed while bytes may pass.
	open  chan struct{}
	conns map[*wireConn]struct{}
}

func newWire() *wire {
	w := &wire{open: make(chan struct{}), conns: map[*wireConn]struct{}{}}
	close(w.open)
	return w
}

func (w *wire) stall(stalled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.open:
		if stalled {
			w.open = make(chan struct{})
		}
	default:
		if !stalled {
			close(w.open)
		}
	}
}

func (w *wire) wait() {
	w.mu.Lock()
	open := w.open
	w.mu.Unlock()
	<-open
}

func (w *wire) resetAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn := range w.conns {
		_ = conn.Conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Conn.Close()
	}
	clear(w.conns)
}

type wireListener struct {
	net.Listener
	wire *wire
}

func (l wireListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &wireConn{Conn: accepted, wire: l.wire}
	l.wire.mu.Lock()
	defer l.wire.mu.Unlock()
	l.wire.conns[conn] = struct{}{}
	return conn, nil
}

// A wireConn holds back data and closes while the wire is stalled, and delivers them
// afterwards, as TCP does by retransmitting.
type wireConn struct {
	net.Conn
	wire *wire
}

func (c *wireConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.wire.wait()
	return n, err
}

func (c *wireConn) Write(p []byte) (int, error) {
	c.wire.wait()
	return c.Conn.Write(p)
}

func (c *wireConn) Close() error {
	c.wire.wait()
	c.wire.mu.Lock()
	delete(c.wire.conns, c)
	c.wire.mu.Unlock()
	return c.Conn.Close()
}
