package sandbox

import (
	"net"
	"sync"
	"sync/atomic"
)

// A gate holds bytes back on request. It starts open.
type gate struct {
	mu sync.Mutex
	// opened is nil while bytes may pass, and is closed when they may again.
	opened chan struct{}
}

func (g *gate) stall(stalled bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case stalled && g.opened == nil:
		g.opened = make(chan struct{})
	case !stalled && g.opened != nil:
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) wait() {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		<-opened
	}
}

// A wire carries a Link's connections, and can stall or reset them all.
type wire struct {
	gate
	mu    sync.Mutex
	conns map[*wireConn]struct{}
}

func newWire() *wire { return &wire{conns: map[*wireConn]struct{}{}} }

func (w *wire) resetAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn := range w.conns {
		conn.reset()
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

// A wireConn holds back data and closes while it or the wire is stalled, and delivers them
// afterwards, as TCP does by retransmitting.
type wireConn struct {
	net.Conn
	wire *wire
	own  gate
	// onUse, if set, is called whenever bytes pass.
	onUse atomic.Pointer[func()]
}

func (c *wireConn) wait() {
	c.wire.wait()
	c.own.wait()
	if onUse := c.onUse.Load(); onUse != nil {
		(*onUse)()
	}
}

func (c *wireConn) reset() {
	_ = c.Conn.(*net.TCPConn).SetLinger(0)
	_ = c.Conn.Close()
	c.own.stall(false)
}

func (c *wireConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.wait()
	return n, err
}

func (c *wireConn) Write(p []byte) (int, error) {
	c.wait()
	return c.Conn.Write(p)
}

func (c *wireConn) Close() error {
	c.wait()
	c.wire.mu.Lock()
	delete(c.wire.conns, c)
	c.wire.mu.Unlock()
	return c.Conn.Close()
}
