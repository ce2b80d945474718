package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

const (
	// strangers stands for the host namespace of a source that the index does not know.
	strangers    = ""
	maxStrangers = tunnel.MaxStreams / 8
	// drainTimeout is how long a client gets to take the end of what the proxy sent before it closed.
	drainTimeout = 30 * time.Second
)

// serveHostAPI hands a connection to the proxy, which decides each request. So a stranger is told why it is refused,
// and a new pod need not wait for its address to show before its handshake. Here it only gets its share of the tunnel.
func (g *Gateway) serveHostAPI(namespace string, source netip.Addr, stream *tunnel.Stream) {
	fail := func(v verdict, why error) { g.refuse(outbound, refusal{v, source, "the host's API"}, why) }
	if _, known := g.options.Pods.ByAddress(source, time.Now()); !known {
		if g.countShare(stream, strangers, 1) <= maxStrangers {
			defer g.countShare(stream, strangers, -1)
			g.pipeToHostAPI(namespace, source, stream)
			return
		}
		g.countShare(stream, strangers, -1)
	}
	pair, found := g.awaitSource(stream.Context(), namespace, source)
	if !found {
		fail(refusedSource, errors.New("no unfinished copy, and no pod of a shadow, has this address"))
		return
	}
	defer g.countShare(stream, pair.Host.Namespace, -1)
	if g.countShare(stream, pair.Host.Namespace, 1) > maxShare {
		fail(refusedLimit, errShareUsed)
		return
	}
	g.pipeToHostAPI(namespace, source, stream)
}

// pipeToHostAPI uses no socket, so that nothing but a tunnel reaches the proxy. TLS has no use for a half-close.
func (g *Gateway) pipeToHostAPI(namespace string, source netip.Addr, stream *tunnel.Stream) {
	defer g.countOpen(outbound)()
	near, far := net.Pipe()
	context.AfterFunc(stream.Context(), func() { _ = near.Close() })
	go func() {
		_, _ = stream.WriteTo(near) // However it ends, the proxy sees the connection closed.
		_ = near.Close()
	}()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(stream, near)
		stream.CloseWrite()
	}()
	g.options.HostAPI(far, namespace, source)
	_ = far.Close()
	select {
	case <-sent:
	case <-time.After(drainTimeout):
	}
}
