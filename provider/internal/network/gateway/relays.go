package gateway

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/metrics"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

const (
	connectTimeout = 10 * time.Second
	// commandTimeout is generous, since a command can queue behind much data. A dead tunnel is noticed sooner.
	commandTimeout = 30 * time.Second
	maxAnswer      = 512
)

// reconnect is quick enough for a lost tunnel to be back before its relay gives up on a waiting connection.
var reconnect = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt32, Cap: time.Second}

// TunnelState says how the tunnel to a relay is.
type TunnelState struct {
	Open bool
	// Since is when it was opened, or was lost or first wanted.
	Since time.Time
	// Err is why it is not open. It is nil until the first attempt has failed.
	Err error
}

// relay is one relay pod, and the goroutine that keeps a tunnel to it.
type relay struct {
	key  types.NamespacedName
	stop context.CancelFunc
	// routesChanged has the relay told its ports again.
	routesChanged chan struct{}

	// These are guarded by Gateway.mu.
	session  *tunnel.Session
	state    TunnelState
	stopping bool
}

// Relay is a relay pod whose container runs.
type Relay struct {
	Name string
	UID  types.UID
	// Stopping says that it is being deleted. It keeps its connections until it goes, and is given no new ones.
	Stopping bool
}

// SetRelays keeps a tunnel to each of these relays of a remote namespace, and to no other there.
func (g *Gateway) SetRelays(namespace string, pods []Relay) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old, relays := g.relays[namespace], map[types.UID]*relay{}
	for _, pod := range pods {
		r := old[pod.UID]
		if r == nil {
			r = g.startRelay(types.NamespacedName{Namespace: namespace, Name: pod.Name})
		}
		r.stopping = pod.Stopping
		relays[pod.UID] = r
	}
	for uid, r := range old {
		if relays[uid] == nil {
			r.stop()
		}
	}
	if g.relays[namespace] = relays; len(relays) == 0 {
		delete(g.relays, namespace)
	}
}

// Tunnel returns the state of the tunnel to a relay. It is the zero state for one that SetRelays has not named.
func (g *Gateway) Tunnel(namespace string, uid types.UID) TunnelState {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r := g.relays[namespace][uid]; r != nil {
		return r.state
	}
	return TunnelState{}
}

// HasTunnel reports whether pods of a remote namespace can be reached.
func (g *Gateway) HasTunnel(namespace string) bool { return g.pickSession(namespace) != nil }

// pickSession returns any open tunnel of a remote namespace, or nil.
func (g *Gateway) pickSession(namespace string) *tunnel.Session {
	g.mu.Lock()
	defer g.mu.Unlock()
	var open []*tunnel.Session
	for _, r := range g.relays[namespace] {
		if r.session != nil && !r.stopping {
			open = append(open, r.session)
		}
	}
	if len(open) == 0 {
		return nil
	}
	return open[rand.IntN(len(open))]
}

func (g *Gateway) startRelay(key types.NamespacedName) *relay {
	ctx, stop := context.WithCancel(g.lifetime)
	r := &relay{key: key, stop: stop, routesChanged: make(chan struct{}, 1), state: TunnelState{Since: time.Now()}}
	go func() {
		for delay := reconnect; ctx.Err() == nil; {
			began := time.Now()
			g.setState(r, nil, g.runTunnel(ctx, r))
			if time.Since(began) > reconnect.Cap {
				delay = reconnect
			}
			select {
			case <-ctx.Done():
			case <-time.After(delay.Step()):
			}
		}
	}()
	return r
}

// runTunnel opens one tunnel, and returns why it ended.
func (g *Gateway) runTunnel(ctx context.Context, r *relay) error {
	opening, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := g.options.Connect(opening, r.key)
	if err != nil {
		return err
	}
	session := tunnel.NewSession(ctx, countedConn{conn, g.options.Metrics}, tunnel.Farnode)
	go session.Run(func(stream *tunnel.Stream, purpose []byte) { g.serveOutbound(r.key.Namespace, stream, purpose) }) //nolint:errcheck // Its context has the cause.
	if err := sendPorts(session, g.ports(r.key.Namespace)); err != nil {
		session.Close(err)
		return context.Cause(session.Context())
	}
	g.setState(r, session, nil)
	g.followRoutes(session, r)
	return context.Cause(session.Context())
}

// followRoutes tells a relay of each change of its ports, until the tunnel ends.
// A failure, as when the tunnel carries its limit of connections, must not cut those.
func (g *Gateway) followRoutes(session *tunnel.Session, r *relay) {
	var retry <-chan time.Time
	for {
		select {
		case <-session.Context().Done():
			return
		case <-r.routesChanged:
		case <-retry:
		}
		failedBefore := retry != nil
		retry = nil
		if err := sendPorts(session, g.ports(r.key.Namespace)); err != nil && session.Context().Err() == nil {
			if !failedBefore {
				g.options.Log.WithField("relay", r.key.String()).WithError(err).Warn("a relay has not opened its ports; will try again")
			}
			retry = time.After(reconnect.Cap)
		}
	}
}

// sendPorts returns when the relay listens on exactly these ports.
func sendPorts(session *tunnel.Session, ports []uint16) error {
	stream, err := tunnel.OpenFor(session, tunnel.Command{Version: tunnel.Version, Listen: &ports})
	if err != nil {
		return err
	}
	defer stream.Close()
	defer time.AfterFunc(commandTimeout, stream.Close).Stop()
	stream.CloseWrite()
	var answer boundedText
	if _, err := stream.WriteTo(&answer); err != nil {
		return err
	}
	if len(answer) > 0 {
		return fmt.Errorf("the relay answers %q", answer)
	}
	return nil
}

// boundedText keeps the first maxAnswer bytes.
type boundedText []byte

func (t *boundedText) Write(data []byte) (int, error) {
	*t = append(*t, data[:min(len(data), maxAnswer-len(*t))]...)
	return len(data), nil
}

// setState notes an open tunnel, or with no session why there is none.
func (g *Gateway) setState(r *relay, session *tunnel.Session, err error) {
	g.mu.Lock()
	old, open := r.state, session != nil
	r.session, r.state.Open, r.state.Err = session, open, err
	if open != old.Open {
		r.state.Since = time.Now()
	}
	g.mu.Unlock()

	log := g.options.Log.WithField("relay", r.key.String())
	switch {
	case open && !old.Open:
		g.options.Metrics.Tunnels.Inc()
		log.Info("a tunnel is open")
	case old.Open && !open:
		g.options.Metrics.Tunnels.Dec()
		log.WithError(err).Info("a tunnel has ended")
	case open || old.Err != nil:
		return
	}
	g.changes.Notify(r.key.Namespace)
}

// countedConn counts a tunnel's bytes for the metrics.
type countedConn struct {
	io.ReadWriteCloser
	metrics metrics.Network
}

func (c countedConn) Read(data []byte) (int, error) {
	count, err := c.ReadWriteCloser.Read(data)
	c.metrics.Received.Add(float64(count))
	return count, err
}

func (c countedConn) Write(data []byte) (int, error) {
	count, err := c.ReadWriteCloser.Write(data)
	c.metrics.Sent.Add(float64(count))
	return count, err
}
