package hostapi

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/server/serving"
)

const (
	handshakeTimeout = 30 * time.Second
	// idleTimeout is longer than client-go's, so that the client is the one that closes.
	idleTimeout = 2 * time.Minute
	// admissionTimeout is how long a connection may stay open before any of its requests has been let in.
	admissionTimeout = time.Minute
	sweepInterval    = time.Second
	// lapseTimeout keeps a moment's gap in the index from cutting a stream.
	lapseTimeout = 3 * time.Second
)

// connection is one TLS connection of a pod. Closing it ends all its requests, upgraded ones too.
type connection struct {
	net.Conn
	ctx    context.Context
	cancel context.CancelFunc
	source *source
	opened time.Time
	// surplus says that it is past its source's limit, and open only to say so.
	surplus bool
	// caller is nil until a request has been let in.
	caller atomic.Pointer[caller]
	// lapsed is since when the caller has had no access. Only the sweep uses it.
	lapsed time.Time
}

type connectionKey struct{}

func (c *connection) Close() error {
	c.cancel()
	return c.Conn.Close()
}

// admit ties the connection to one pod, so that the end of that pod's access ends all that it carries.
func (c *connection) admit(who caller) *refusal {
	if c.caller.CompareAndSwap(nil, &who) || c.caller.Load().uid == who.uid {
		return nil
	}
	return forbidden(refusedSource, "this connection is another pod's")
}

// ServeConn serves a connection from an address in a remote namespace, and returns when it is closed.
func (p *Proxy) ServeConn(raw net.Conn, namespace string, address netip.Addr) {
	conn := &connection{Conn: raw, source: p.sourceOf(namespace, address), opened: time.Now()}
	conn.ctx, conn.cancel = context.WithCancel(p.lifetime)
	defer conn.Close()
	open := conn.source.connections.Add(1)
	defer conn.source.connections.Add(-1)
	if open > maxConnections+spareConnections {
		p.record(conn.source, tooManyConnections)
		return
	}
	conn.surplus = open > maxConnections
	if conn.source.handshakes.Wait(conn.ctx) != nil {
		return
	}
	defer p.track(conn)()
	select {
	case p.listener.accepted <- conn:
	case <-conn.ctx.Done():
	}
	<-conn.ctx.Done()
}

func (p *Proxy) track(conn *connection) (untrack func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections[conn] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.connections, conn)
	}
}

// listener gives net/http the connections of ServeConn.
type listener struct {
	lifetime context.Context
	accepted chan *connection
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.lifetime.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return &net.TCPAddr{} }

func (p *Proxy) runServer() {
	server := &http.Server{
		Handler:           http.HandlerFunc(p.serveRequest),
		TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: p.options.Certificate},
		ReadHeaderTimeout: handshakeTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxInFlight + spareConnections, MaxReadFrameSize: 16 << 10,
			MaxReceiveBufferPerConnection: maxUploadBuffer, MaxReceiveBufferPerStream: maxUploadBuffer,
		},
		DisableGeneralOptionsHandler: true, ErrorLog: serving.ErrorLog(p.options.Log),
		ConnContext: func(ctx context.Context, accepted net.Conn) context.Context {
			conn := accepted.(*tls.Conn).NetConn().(*connection)
			ctx, cancel := context.WithCancel(context.WithValue(ctx, connectionKey{}, conn))
			context.AfterFunc(conn.ctx, cancel)
			return ctx
		},
	}
	_ = server.ServeTLS(p.listener, "", "") // Only the end of the lifetime ends it.
}

// endLapsedAccess judges every open connection again and again, since a watch or an exec session makes no further request.
func (p *Proxy) endLapsedAccess() {
	wait.UntilWithContext(p.lifetime, func(context.Context) {
		now := time.Now()
		if p.options.Problem() == nil {
			p.lastCurrent.Store(&now)
		}
		p.mu.Lock()
		open := slices.Collect(maps.Keys(p.connections))
		p.mu.Unlock()
		for _, conn := range open {
			if p.isDueToClose(conn, now) {
				_ = conn.Close()
			}
		}
	}, sweepInterval)
}

func (p *Proxy) isDueToClose(conn *connection, now time.Time) bool {
	who := conn.caller.Load()
	if who == nil {
		return now.Sub(conn.opened) > admissionTimeout
	}
	if _, refused := p.access(*who, conn.source); refused == nil {
		conn.lapsed = time.Time{}
	} else if conn.lapsed.IsZero() {
		conn.lapsed = now
	}
	return !conn.lapsed.IsZero() && now.Sub(conn.lapsed) >= lapseTimeout
}
