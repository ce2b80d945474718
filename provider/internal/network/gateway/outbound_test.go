package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

func TestACopyReachesAListedServiceAndLeavesNothingBehind(t *testing.T) {
	n := newNetwork(t)
	c := n.dial(n.port).checkEcho(t)
	n.awaitCount(outbound, connected, 1)
	n.awaitSeries("open_connections", `,direction="outbound"`, 1)
	_ = c.Close()
	n.awaitSeries("open_connections", `,direction="outbound"`, 0)
	eventually(t, "the connection is forgotten", func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return len(n.outbound) == 0
	})
}

func TestARefusalIsAResetThatIsCountedEachTimeAndLoggedOnce(t *testing.T) {
	t.Parallel()
	// All dial before any is checked, since an unknown source is waited for.
	var checks []func()
	for _, c := range []struct {
		name    string
		arrange func(*network)
		want    verdict
	}{
		{"an unlisted port", func(n *network) { n.SetRoutes(borrowed, Routes{n.port: nil}) }, refusedUnlisted},
		{"a namespace outside for", func(n *network) { n.forbidden.Store(true) }, refusedNamespace},
		{"a finished copy", func(n *network) { n.setCopy(borrowed, corev1.PodSucceeded) }, refusedSource},
		{"a stranger", func(n *network) { n.index.Clear() }, refusedSource},
		{"a copy in another remote namespace", func(n *network) { n.setCopy("other", corev1.PodRunning) }, refusedSource},
		{"a Service with no endpoint", func(n *network) { n.SetRoutes(borrowed, Routes{n.port: {Service: minio}}) }, unreachable},
	} {
		n := newNetwork(t)
		c.arrange(n)
		first, second := n.dial(n.port), n.dial(n.port)
		checks = append(checks, func() {
			t.Log(c.name)
			first.checkReset(t)
			second.checkReset(t)
			n.checkRefused(outbound, c.want, 2)
		})
	}
	for _, check := range checks {
		check()
	}
}

func TestAConnectionWaitsForItsSourceToShowUp(t *testing.T) {
	n := newNetwork(t)
	n.index.Clear()
	c := n.dial(n.port)
	eventually(t, "the connection waits", func() bool { return n.unknown() == 1 })
	n.setCopy(borrowed, corev1.PodPending)
	c.checkEcho(t)
	if waiting := n.unknown(); waiting != 0 {
		t.Errorf("%d connections still count as waiting", waiting)
	}
}

// playRelay returns the relay's end of a tunnel, on which the test may say anything.
func (n *network) playRelay() *tunnel.Session {
	listener := listen(n.t)
	n.listeners.Store("a", listener)
	n.SetRelays(borrowed, []Relay{{Name: "a", UID: "a"}})
	conn, err := listener.Accept()
	if err != nil {
		n.t.Fatal(err)
	}
	session := tunnel.NewSession(n.t.Context(), conn, tunnel.Relay)
	go func() {
		_ = session.Run(func(stream *tunnel.Stream, _ []byte) {
			stream.CloseWrite()
			_, _ = stream.WriteTo(io.Discard)
		})
	}()
	n.awaitTunnel("a")
	return session
}

// ask opens a stream that sends nothing, and returns how it ended.
func ask(session *tunnel.Session, purpose string) error {
	stream, err := session.Open([]byte(purpose))
	if err != nil {
		return err
	}
	defer stream.Close()
	stream.CloseWrite()
	_, err = stream.WriteTo(io.Discard)
	return err
}

func TestAMalformedPurposeIsRefusedAndCostsNoTunnel(t *testing.T) {
	n := newGateway(t)
	session := n.playRelay()
	for _, purpose := range []string{"", "{", `{"port":1}`} {
		if err := ask(session, purpose); !errors.Is(err, tunnel.ErrReset) {
			t.Errorf("%q gets %v", purpose, err)
		}
	}
	n.checkRefused(outbound, refusedMalformed, 3)
}

func TestARelayCannotNameAnAddressOnTheHost(t *testing.T) {
	n := newGateway(t)
	session, unlisted := n.playRelay(), newEchoServer(t)
	for purpose, want := range map[string]error{
		fmt.Sprintf(`{"version":1,"dial":%q}`, unlisted.Addr()):                            tunnel.ErrReset,
		fmt.Sprintf(`{"port":%d,"source":"127.0.0.1"}`, portOf(unlisted)):                  tunnel.ErrReset,
		fmt.Sprintf(`{"port":%d,"source":"127.0.0.1","dial":%q}`, n.port, unlisted.Addr()): nil,
	} {
		if err := ask(session, purpose); !errors.Is(err, want) {
			t.Errorf("%s gets %v, want %v", purpose, err, want)
		}
	}
	if listed, other := n.service.accepted.Load(), unlisted.accepted.Load(); listed != 1 || other != 0 {
		t.Errorf("the listed Service got %d connections, and the other server %d", listed, other)
	}
}

func TestOneStrangerCannotFillATunnel(t *testing.T) {
	n := newGateway(t)
	session := n.playRelay()
	stranger := tunnel.Outbound{Port: n.port, Source: netip.MustParseAddr("192.0.2.1")}
	for range maxUnknown + 10 {
		if _, err := tunnel.OpenFor(session, stranger); err != nil {
			t.Fatal(err)
		}
	}
	n.awaitCount(outbound, refusedSource, 10)
}

func TestAnAddressThatMayNotBeDialledIsNot(t *testing.T) {
	n := newGateway(t)
	n.options.MayDial = func(netip.Addr) bool { return false }
	if err := ask(n.playRelay(), fmt.Sprintf(`{"port":%d,"source":"127.0.0.1"}`, n.port)); !errors.Is(err, tunnel.ErrReset) {
		t.Errorf("got %v", err)
	}
	n.checkRefused(outbound, unreachable, 1)
}

func TestOnlyAnAddressBeyondFarnodesOwnPodAndNodeIsAClusterAddress(t *testing.T) {
	for address, want := range map[string]bool{
		"10.96.0.1": true, "192.0.2.1": true, "fd00::1": true, "::ffff:10.0.0.1": true,
		"127.0.0.1": false, "::1": false, "::ffff:127.0.0.1": false, "0.0.0.0": false, "::": false,
		"169.254.0.1": false, "::ffff:169.254.0.1": false, "fe80::1": false, "224.0.0.1": false,
	} {
		if got := IsClusterAddress(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

func TestAnEndpointThatRefusesIsPassedOver(t *testing.T) {
	n := newNetwork(t)
	gone := newEchoServer(t)
	_ = gone.Close()
	n.SetRoutes(borrowed, Routes{n.port: {Service: minio, Addresses: []string{gone.Addr().String(), n.service.Addr().String()}}})
	for range 20 {
		n.dial(n.port).checkEcho(t)
	}
}

func TestAReloadEndsOnlyTheConnectionsThatItForbids(t *testing.T) {
	n := newNetwork(t)
	c := n.dial(n.port).checkEcho(t)
	n.EndForbidden()
	n.dial(n.port).checkEcho(t)
	c.checkEcho(t)
	n.forbidden.Store(true)
	n.EndForbidden()
	c.checkReset(t)
}

// unknown returns how many connections wait for their source.
func (n *network) unknown() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.allUnknown
}
