package gateway

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
)

// routeToHostAPI must be called before the first connection.
func (n *network) routeToHostAPI(serve func(conn net.Conn, namespace string, source netip.Addr)) {
	n.options.HostAPI = serve
	n.SetRoutes(borrowed, Routes{n.port: {HostAPI: true}})
}

func TestTheProxyIsToldWhereAConnectionCameFromAndItsLastWordsArrive(t *testing.T) {
	for _, stranger := range []bool{false, true} {
		n := newNetwork(t)
		if stranger {
			n.index.Clear()
		}
		padding := strings.Repeat(".", 1<<20)
		n.routeToHostAPI(func(conn net.Conn, namespace string, source netip.Addr) {
			_, _ = io.CopyN(conn, conn, 4)
			_, _ = io.WriteString(conn, padding+namespace+" "+source.String())
		})
		rest, err := io.ReadAll(n.dial(n.port).checkEcho(t))
		if got := strings.TrimPrefix(string(rest), padding); err != nil || got != "borrowed 127.0.0.1" {
			t.Errorf("got %d bytes and the error %v", len(rest), err)
		}
		n.awaitCount(outbound, connected, 1)
		n.awaitSeries("open_connections", `,direction="outbound"`, 0)
	}
}

func TestAConnectionToTheProxyEndsWithItsClientOrItsTunnel(t *testing.T) {
	n := newNetwork(t)
	n.routeToHostAPI(func(conn net.Conn, _ string, _ netip.Addr) { _, _ = io.Copy(conn, conn) })
	for _, end := range []func(client){func(c client) { _ = c.Close() }, func(client) { n.cutTunnel("a") }} {
		c := n.dial(n.port).checkEcho(t)
		n.awaitSeries("open_connections", `,direction="outbound"`, 1)
		end(c)
		n.awaitSeries("open_connections", `,direction="outbound"`, 0)
	}
	eventually(t, "no share is held", func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return len(n.shares) == 0
	})
}
