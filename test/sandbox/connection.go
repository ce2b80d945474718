package sandbox

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

// A Connection is one TCP connection on a Link. An upgraded request, such as a port-forward, has one to itself.
type Connection struct{ conn *wireConn }

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, Connection{conn.(*tls.Conn).NetConn().(*wireConn)})
}

// Connection returns the one that carries the request.
func (e *Exchange) Connection() Connection {
	return e.Request.Context().Value(connectionKey{}).(Connection)
}

// Reset ends the connection, and both of its ends see that at once.
func (c Connection) Reset() { c.conn.reset() }

// Cut makes the connection a black hole for good: nothing passes, and neither end sees the other one close.
func (c Connection) Cut() { c.conn.own.stall(true) }

// LimitIdleness resets the connection once no byte has passed for this long, as a proxy would, until the result is called.
func (c Connection) LimitIdleness(limit time.Duration) (stop func()) {
	timer := time.AfterFunc(limit, c.Reset)
	c.conn.onUse.Store(new(func() { timer.Reset(limit) }))
	return func() {
		c.conn.onUse.Store(nil)
		timer.Stop()
	}
}
