package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

const inbound = "inbound"

// Target is a port of the remote pod behind a host pod.
type Target struct {
	Pod  types.NamespacedName
	UID  types.UID
	Port uint16
}

func (t Target) String() string { return fmt.Sprintf("%s:%d", t.Pod, t.Port) }

// Admit returns why a client on the host may not reach a target, or nil.
type Admit func(ctx context.Context, client netip.Addr, target Target) error

// exposedPort is a port on farnode's address that leads to one target.
type exposedPort struct {
	port uint16
	// close ends the listener and its connections.
	close context.CancelFunc
	// admit is guarded by Gateway.mu.
	admit Admit
}

// Expose returns the port on farnode's address that leads to a target. It is the same until Conceal.
func (g *Gateway) Expose(target Target, admit Admit) (uint16, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if exposed := g.exposed[target.Pod][target]; exposed != nil {
		exposed.admit = admit
		return exposed.port, nil
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(g.options.Address, 0)))
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(g.lifetime)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	exposed := &exposedPort{port: listener.Addr().(*net.TCPAddr).AddrPort().Port(), close: cancel, admit: admit}
	if g.exposed[target.Pod] == nil {
		g.exposed[target.Pod] = map[Target]*exposedPort{}
	}
	g.exposed[target.Pod][target] = exposed
	go tunnel.Serve(listener, func(conn *net.TCPConn) {
		g.mu.Lock()
		admit := exposed.admit
		g.mu.Unlock()
		g.serveInbound(ctx, conn, target, admit)
	})
	return exposed.port, nil
}

// Conceal closes the ports of a host pod, but for those of some targets. It ends their connections too, if the pod runs on.
func (g *Gateway) Conceal(pod types.NamespacedName, except []Target) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for target, exposed := range g.exposed[pod] {
		if !slices.Contains(except, target) {
			exposed.close()
			delete(g.exposed[pod], target)
		}
	}
	if len(g.exposed[pod]) == 0 {
		delete(g.exposed, pod)
	}
}

// ExposedPods returns the host pods that have a port.
func (g *Gateway) ExposedPods() []types.NamespacedName {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.exposed))
}

// Address returns the address of the ports that Expose opens.
func (g *Gateway) Address() netip.Addr { return g.options.Address }

func (g *Gateway) serveInbound(ctx context.Context, conn *net.TCPConn, target Target, admit Admit) {
	client := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	fail := func(v verdict, why error) {
		g.refuse(inbound, refusal{v, client, target.String()}, why)
		tunnel.Reset(conn)
	}
	if err := admit(ctx, client, target); err != nil {
		fail(refusedPolicy, err)
		return
	}
	stream, err := g.openToPod(target)
	if err != nil {
		fail(unreachable, err)
		return
	}
	defer g.countShare(stream, target.Pod.Namespace, -1)
	if g.countShare(stream, target.Pod.Namespace, 1) > maxShare {
		stream.Close()
		fail(refusedLimit, errShareUsed)
		return
	}
	defer context.AfterFunc(ctx, func() {
		// A pod that is ending closes its connections itself, and its last answer may still be on its way.
		if pair, found := g.options.Pods.ByHost(target.Pod, target.UID); found && kinds.PodOutcome(pair.Remote) == kinds.Unfinished {
			stream.Close()
		}
	})()
	g.splice(inbound, conn, stream)
}

// openToPod asks the index for each connection, since the address of a pod that has ended may be a stranger's by now.
func (g *Gateway) openToPod(target Target) (*tunnel.Stream, error) {
	pair, found := g.options.Pods.ByHost(target.Pod, target.UID)
	if !found || kinds.PodOutcome(pair.Remote) != kinds.Unfinished {
		return nil, errors.New("the pod does not run on the remote")
	}
	address, err := netip.ParseAddr(pair.Remote.Status.PodIP)
	if err != nil {
		return nil, errors.New("the pod has no address on the remote")
	}
	session := g.pickSession(pair.Remote.Namespace)
	if session == nil {
		return nil, fmt.Errorf("no relay in %q has a tunnel", pair.Remote.Namespace)
	}
	return tunnel.OpenFor(session, tunnel.Command{Version: tunnel.Version, Dial: netip.AddrPortFrom(address, target.Port)})
}
