package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

const (
	outbound = "outbound"
	// sourceTimeout is how long a connection waits for its pod's status, or its shadow, to show its address.
	sourceTimeout = 10 * time.Second
	sourcePoll    = 25 * time.Millisecond
	// maxUnknown bounds those connections for each address, and maxAllUnknown for all, so that strangers cannot fill a tunnel.
	maxUnknown    = 256
	maxAllUnknown = tunnel.MaxStreams / 4
	dialTimeout   = 10 * time.Second
	// maxAttempts bounds how many endpoints of a headless Service are tried for one connection.
	maxAttempts = 3
)

// Route is what a port of the relays stands for. All of it comes from the host.
type Route struct {
	Service types.NamespacedName
	// Addresses are host:port, and any of them will do. There are none while a headless Service has no ready endpoint.
	Addresses []string
	// HostAPI says that the port leads to the proxy for the host's API, and to no Service.
	HostAPI bool
}

// Routes are by the relay's port. A nil Route keeps a port open only so that its connections are refused and counted.
type Routes map[uint16]*Route

// permit is why an open connection was let through.
type permit struct {
	service       types.NamespacedName
	hostNamespace string
}

// SetRoutes says what the ports of a remote namespace's relays stand for. It ends no connection.
func (g *Gateway) SetRoutes(namespace string, routes Routes) {
	g.mu.Lock()
	defer g.mu.Unlock()
	samePorts := sets.KeySet(routes).Equal(sets.KeySet(g.routes[namespace]))
	g.routes[namespace] = routes
	if len(routes) == 0 {
		delete(g.routes, namespace)
	}
	if samePorts {
		return
	}
	for _, r := range g.relays[namespace] {
		select {
		case r.routesChanged <- struct{}{}:
		default:
		}
	}
}

// ports is never nil, which would read as no command.
func (g *Gateway) ports(namespace string) []uint16 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.AppendSeq([]uint16{}, maps.Keys(g.routes[namespace]))
}

// EndForbidden ends the open connections that the config in force no longer allows.
func (g *Gateway) EndForbidden() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for stream, p := range g.outbound {
		if !g.options.Allows(p.service, p.hostNamespace) {
			go stream.Close()
		}
	}
}

// serveOutbound decides a connection that a relay of a remote namespace reports.
func (g *Gateway) serveOutbound(namespace string, stream *tunnel.Stream, purpose []byte) {
	request, err := tunnel.ParseOutbound(purpose)
	if err != nil {
		g.refuse(outbound, refusal{verdict: refusedMalformed}, err)
		return
	}
	route := g.route(namespace, request.Port)
	if route == nil {
		g.refuse(outbound, refusal{refusedUnlisted, request.Source, "port " + strconv.Itoa(int(request.Port))},
			errors.New("the port stands for no Service in network.hostServices"))
		return
	}
	if route.HostAPI {
		g.serveHostAPI(namespace, request.Source, stream)
		return
	}
	fail := func(v verdict, why error) {
		g.refuse(outbound, refusal{v, request.Source, route.Service.String()}, why)
	}
	pair, found := g.awaitSource(stream.Context(), namespace, request.Source)
	if !found {
		fail(refusedSource, fmt.Errorf("no unfinished copy, and no pod of a shadow, has this address in %q", namespace))
		return
	}
	// The connection is on the list before it is judged, so that a reload in between cannot miss it.
	defer g.track(stream, permit{route.Service, pair.Host.Namespace})()
	if !g.options.Allows(route.Service, pair.Host.Namespace) {
		fail(refusedNamespace, fmt.Errorf("network.hostServices does not let pod %s use the Service", cluster.Key(pair.Host)))
		return
	}
	defer g.countShare(stream, pair.Host.Namespace, -1)
	if g.countShare(stream, pair.Host.Namespace, 1) > maxShare {
		fail(refusedLimit, errShareUsed)
		return
	}
	conn, err := g.dialHost(stream.Context(), route.Addresses)
	if err != nil {
		fail(unreachable, err)
		return
	}
	g.splice(outbound, conn, stream)
}

func (g *Gateway) route(namespace string, port uint16) *Route {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.routes[namespace][port]
}

func (g *Gateway) track(stream *tunnel.Stream, p permit) (untrack func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.outbound[stream] = p
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.outbound, stream)
	}
}

// awaitSource finds the pod that has an address. A relay speaks only for its own namespace, whose owner could make it say anything.
func (g *Gateway) awaitSource(ctx context.Context, namespace string, source netip.Addr) (pair podindex.Pair, found bool) {
	arrived := time.Now()
	lookUp := func(context.Context) (bool, error) {
		pair, found = g.options.Pods.ByAddress(source, arrived)
		found = found && pair.Remote.Namespace == namespace
		return found, nil
	}
	if _, _ = lookUp(ctx); found {
		return pair, true
	}
	defer g.countUnknown(source, -1)
	if g.countUnknown(source, 1) {
		_ = wait.PollUntilContextTimeout(ctx, sourcePoll, sourceTimeout, false, lookUp) // found has the answer.
	}
	return pair, found
}

// countUnknown adds to the connections that wait for their source, and reports whether they are within their bounds.
func (g *Gateway) countUnknown(source netip.Addr, change int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.allUnknown += change
	return count(g.unknownSources, source, change) <= maxUnknown && g.allUnknown <= maxAllUnknown
}

func (g *Gateway) dialHost(ctx context.Context, addresses []string) (*net.TCPConn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err == nil && !g.options.MayDial(resolved.Addr()) {
			err = errors.New("the Service leads to an address that only farnode's own pod or node has")
		}
		return err
	}}
	err := errors.New("the Service has no ready endpoint")
	first := rand.IntN(max(1, len(addresses)))
	for i := range min(len(addresses), maxAttempts) {
		var conn net.Conn
		if conn, err = dialer.DialContext(ctx, "tcp", addresses[(first+i)%len(addresses)]); err == nil {
			return conn.(*net.TCPConn), nil
		}
	}
	return nil, err
}

// metadataRanges are where clouds hand out a node's credentials, outside the link-local range: AWS, Google, Alibaba and Azure.
var metadataRanges = []netip.Prefix{
	netip.MustParsePrefix("fd00:ec2::/32"), netip.MustParsePrefix("fd20:ce::254/128"),
	netip.MustParsePrefix("100.100.100.200/32"), netip.MustParsePrefix("168.63.129.16/32"),
}

// IsClusterAddress is false for what an ExternalName must not lead to: farnode's own loopback, link-local addresses,
// and the others of a cloud's metadata service.
func IsClusterAddress(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return address.IsGlobalUnicast() && !slices.ContainsFunc(metadataRanges, func(p netip.Prefix) bool { return p.Contains(address) })
}
