package gateway

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

func TestAChangeOfRoutesCutsNothing(t *testing.T) {
	n := newNetwork(t)
	c, port := n.dial(n.port).checkEcho(t), freePort(t)
	n.SetRoutes(borrowed, Routes{port: n.service.route()})
	eventually(t, "the new port answers", func() bool { return n.dial(port).echo() == nil })
	if n.dial(n.port).err == nil {
		t.Error("the old port is still open")
	}
	c.checkEcho(t)
}

func TestAPortThatCannotBeOpenedYetCutsNothing(t *testing.T) {
	t.Parallel()
	n := newNetwork(t)
	c, taken := n.dial(n.port).checkEcho(t), takePort(t)
	n.SetRoutes(borrowed, Routes{n.port: n.service.route(), portOf(taken): n.service.route()})
	eventually(t, "the failure is logged", func() bool {
		return slices.ContainsFunc(n.log.AllEntries(), func(e *logrus.Entry) bool { return e.Data[logrus.ErrorKey] != nil })
	})
	_ = taken.Close()
	eventually(t, "the new port answers", func() bool { return n.dial(portOf(taken)).echo() == nil })
	c.checkEcho(t)
}

func TestALostTunnelBreaksOnlyItsConnectionsAndComesBack(t *testing.T) {
	second := netip.MustParseAddr("127.0.0.2")
	probe, err := net.ListenTCP("tcp", &net.TCPAddr{IP: second.AsSlice()})
	if err != nil {
		t.Skipf("two relays need a second loopback address: %v", err)
	}
	_ = probe.Close()
	n := newNetwork(t)
	n.startRelay("b", second)
	n.SetRelays(borrowed, []Relay{{Name: "a", UID: "a"}, {Name: "b", UID: "b"}})
	n.awaitTunnel("b")
	throughA, throughB := n.dial(n.port).checkEcho(t), n.dialAt(netip.AddrPortFrom(second, n.port)).checkEcho(t)

	n.cutTunnel("a")
	throughA.checkReset(t)
	// The relay holds this one until its tunnel is back.
	n.dial(n.port).checkEcho(t)
	throughB.checkEcho(t)
	n.awaitSeries("tunnels", "", 2)
}

func TestARelayWithNoTunnelIsNotReadyAndResetsItsClients(t *testing.T) {
	t.Parallel()
	n := newGateway(t)
	relay := n.startRelay("a", loopback)
	isReady := func() bool {
		answer := httptest.NewRecorder()
		relay.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil))
		return answer.Code == http.StatusOK
	}
	if isReady() {
		t.Error("it is Ready before its first tunnel")
	}
	n.SetRelays(borrowed, []Relay{{Name: "a", UID: "a"}})
	eventually(t, "it is Ready", isReady)

	n.offline.Store(true)
	n.cutTunnel("a")
	eventually(t, "it is not Ready", func() bool { return !isReady() })
	began := time.Now()
	n.dial(n.port).checkReset(t)
	if took := time.Since(began); took > 5*time.Second {
		t.Errorf("the client hung for %s", took)
	}
	if state := n.Tunnel(borrowed, "a"); state.Open || state.Err == nil || n.HasTunnel(borrowed) {
		t.Errorf("the tunnel's state is %+v", state)
	}
}

func TestANewerTunnelTakesOverAndTheOlderKeepsItsConnections(t *testing.T) {
	old, leader := newNetwork(t), newGateway(t)
	c := old.dial(old.port).checkEcho(t)
	listener, _ := old.listeners.Load("a")
	leader.listeners.Store("a", listener)
	leader.SetRoutes(borrowed, Routes{old.port: leader.service.route()})
	leader.SetRelays(borrowed, []Relay{{Name: "a", UID: "a"}})
	leader.awaitTunnel("a")

	old.dial(old.port).checkEcho(t)
	c.checkEcho(t)
	if before, after := old.service.accepted.Load(), leader.service.accepted.Load(); before != 1 || after != 1 {
		t.Errorf("the old leader has served %d connections, and the new one %d", before, after)
	}
}

func TestARelayThatStopsKeepsItsConnectionsUntilItHasGone(t *testing.T) {
	n := newNetwork(t)
	c, changed := n.dial(n.port).checkEcho(t), make(chan string, 8)
	n.OnTunnelChange(t.Context(), func(namespace string) { changed <- namespace })
	n.SetRelays(borrowed, []Relay{{Name: "a", UID: "a", Stopping: true}})
	c.checkEcho(t)
	if n.HasTunnel(borrowed) {
		t.Error("it is still given new connections")
	}
	n.SetRelays(borrowed, nil)
	n.SetRoutes(borrowed, nil)
	c.checkReset(t)
	n.awaitSeries("tunnels", "", 0)
	eventually(t, "the controllers hear of it", func() bool { return len(changed) > 0 })
	if left := n.Namespaces(); len(left) > 0 {
		t.Errorf("the gateway still knows %v", left)
	}
}

func TestARelaysRefusalIsWhyThereIsNoTunnelAndIsCutShort(t *testing.T) {
	n := newGateway(t)
	listener := listen(t)
	n.listeners.Store("a", listener)
	go tunnel.Serve(listener, func(conn *net.TCPConn) {
		_ = tunnel.NewSession(t.Context(), conn, tunnel.Relay).Run(func(stream *tunnel.Stream, _ []byte) {
			_, _ = io.WriteString(stream, strings.Repeat("too old ", 10_000))
			stream.CloseWrite()
			_, _ = stream.WriteTo(io.Discard)
		})
	})
	n.SetRelays(borrowed, []Relay{{Name: "a", UID: "a"}})
	eventually(t, "an attempt has failed", func() bool { return n.Tunnel(borrowed, "a").Err != nil })
	if text := n.Tunnel(borrowed, "a").Err.Error(); !strings.Contains(text, "too old") || len(text) > 2*maxAnswer {
		t.Errorf("the error has %d bytes: %.100s", len(text), text)
	}
}
