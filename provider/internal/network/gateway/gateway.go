// Package gateway is farnode's end of the network: it keeps a tunnel to each relay, and decides each connection.
//
// A Gateway lasts as long as this replica leads, and so outlives a config reload. The controllers of each term
// tell it which relays there are, what their ports stand for, and which pods the host may reach.
package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/metrics"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

// Pods is the index of the node's pods.
type Pods interface {
	ByAddress(address netip.Addr, at time.Time) (podindex.Pair, bool)
	ByHost(types.NamespacedName, types.UID) (podindex.Pair, bool)
}

// Options configure a Gateway.
type Options struct {
	// Connect opens a port-forward to a relay's tunnel port. ctx bounds only the opening.
	Connect func(ctx context.Context, relay types.NamespacedName) (io.ReadWriteCloser, error)
	Pods    Pods
	// Allows reports whether the config in force lets a host namespace use a host Service.
	Allows func(service types.NamespacedName, hostNamespace string) bool
	// HostAPI serves a connection to the host's API from an address in a remote namespace, and returns when that is closed.
	HostAPI func(conn net.Conn, namespace string, source netip.Addr)
	// MayDial judges each address that a Route resolves to. It is IsClusterAddress everywhere but in tests, which stay on loopback.
	MayDial func(netip.Addr) bool
	// Address is where the host's pods reach farnode.
	Address netip.Addr
	Metrics metrics.Network
	Log     logrus.FieldLogger
}

// Gateway holds the tunnels of one node.
type Gateway struct {
	options  Options
	lifetime context.Context
	// changes tells of the remote namespaces in which a tunnel has come or gone.
	changes cluster.Notifier[string]
	// logged holds when each kind of refusal was last logged.
	logged *lru.Cache
	// logLimit bounds the lines of all kinds together, since a relay can invent sources.
	logLimit flowcontrol.PassiveRateLimiter

	// mu guards the maps, and the fields of what they hold that say so.
	mu sync.Mutex
	// relays and routes are by remote namespace.
	relays map[string]map[types.UID]*relay
	routes map[string]Routes
	// unknownSources counts the connections that wait for their source to show in the index.
	unknownSources map[netip.Addr]int
	allUnknown     int
	// shares count the connections of each host namespace in each tunnel.
	shares   map[share]int
	outbound map[*tunnel.Stream]permit
	exposed  map[types.NamespacedName]map[Target]*exposedPort
}

// New returns a Gateway that closes everything when ctx ends.
func New(ctx context.Context, options Options) *Gateway {
	return &Gateway{
		options: options, lifetime: ctx, logged: lru.New(refusalsRemembered), logLimit: flowcontrol.NewTokenBucketPassiveRateLimiter(5, 100),
		relays: map[string]map[types.UID]*relay{}, routes: map[string]Routes{},
		shares: map[share]int{}, unknownSources: map[netip.Addr]int{},
		outbound: map[*tunnel.Stream]permit{},
		exposed:  map[types.NamespacedName]map[Target]*exposedPort{},
	}
}

// OnTunnelChange adds a function that hears, until ctx ends, of each remote namespace in which a tunnel has come or gone.
func (g *Gateway) OnTunnelChange(ctx context.Context, f func(namespace string)) {
	g.changes.Subscribe(ctx, f)
}

// Namespaces returns the remote namespaces that have relays or routes.
func (g *Gateway) Namespaces() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return sets.KeySet(g.relays).Union(sets.KeySet(g.routes)).UnsortedList()
}

// verdict is what became of a connection. It labels the metric.
type verdict string

const (
	connected verdict = "connected"
	// unreachable says that the connection was allowed, and could not be made.
	unreachable verdict = "unreachable"

	refusedMalformed verdict = "malformed"
	refusedUnlisted  verdict = "unlisted"
	refusedNamespace verdict = "namespace_not_allowed"
	refusedSource    verdict = "unknown_source"
	refusedPolicy    verdict = "network_policy"
	refusedLimit     verdict = "limit"
)

const (
	refusalsRemembered = 1024
	// logInterval keeps a client that tries again and again from filling the log. The metric counts every attempt.
	logInterval = time.Minute
)

type refusal struct {
	verdict verdict
	source  netip.Addr
	target  string
}

func (g *Gateway) refuse(direction string, r refusal, why error) {
	g.options.Metrics.Connections.WithLabelValues(direction, string(r.verdict)).Inc()
	if !g.isDueInLog(r) {
		return
	}
	g.options.Log.WithError(why).WithFields(logrus.Fields{
		"direction": direction, "result": string(r.verdict), "source": r.source.String(), "target": r.target,
	}).Warn("a connection was not let through")
}

// isDueInLog is true for only one of the same refusals that come at once.
func (g *Gateway) isDueInLog(r refusal) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	last, found := g.logged.Get(r)
	recent := found && time.Since(last.(time.Time)) < logInterval
	if recent || !g.logLimit.TryAccept() {
		return false
	}
	g.logged.Add(r, time.Now())
	return true
}

func (g *Gateway) splice(direction string, conn *net.TCPConn, stream *tunnel.Stream) {
	defer g.countOpen(direction)()
	tunnel.Splice(conn, stream)
}

func (g *Gateway) countOpen(direction string) (closed func()) {
	g.options.Metrics.Connections.WithLabelValues(direction, string(connected)).Inc()
	open := g.options.Metrics.Open.WithLabelValues(direction)
	open.Inc()
	return open.Dec
}

// maxShare leaves a part of each tunnel to the other host namespaces, and to farnode's commands.
const maxShare = tunnel.MaxStreams * 3 / 4

var errShareUsed = fmt.Errorf("its host namespace has %d connections through this relay already", maxShare)

type share struct {
	session       *tunnel.Session
	hostNamespace string
}

// countShare adds to the connections that a host namespace has in a stream's tunnel, and returns their number.
func (g *Gateway) countShare(stream *tunnel.Stream, hostNamespace string, change int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return count(g.shares, share{stream.Session(), hostNamespace}, change)
}

// count keeps no zeros.
func count[K comparable](counts map[K]int, key K, change int) int {
	counts[key] += change
	now := counts[key]
	if now == 0 {
		delete(counts, key)
	}
	return now
}
