// Package relay is farnode relay: the pod on the remote through which connections enter and leave a tunnel.
//
// It decides nothing, and has no credentials. It listens on the ports that farnode names, reports each
// connection with its source, and dials the pods that farnode names.
package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

const (
	// tunnelTimeout is how long a new connection waits for a tunnel that is being opened again.
	tunnelTimeout = 2 * time.Second
	dialTimeout   = 10 * time.Second
	// StopDelay lets a deleted relay serve on until the remote's nodes have stopped sending connections to it.
	StopDelay  = 3 * time.Second
	tunnelPoll = 50 * time.Millisecond
)

// Options configure a relay.
type Options struct {
	// Tunnels must listen on loopback only, so that it takes pods/portforward to reach it.
	Tunnels net.Listener
	// Address is where the ports for host Services are opened. Empty means every address of the pod.
	Address string
	Log     logrus.FieldLogger
}

// Relay serves one pod.
type Relay struct {
	options     Options
	connections openConnections

	// mu guards sessions and listeners.
	mu sync.Mutex
	// sessions are the tunnels that have said where to listen, oldest first. Two overlap at a change of leader.
	sessions  []*tunnel.Session
	listeners map[uint16]net.Listener
}

// New returns a Relay that has no tunnel yet.
func New(options Options) *Relay {
	return &Relay{options: options, listeners: map[uint16]net.Listener{}}
}

// Run serves tunnels until ctx ends.
func (r *Relay) Run(ctx context.Context) {
	context.AfterFunc(ctx, func() { _ = r.options.Tunnels.Close() })
	tunnel.Serve(r.options.Tunnels, func(conn *net.TCPConn) { r.serveTunnel(ctx, conn) })
	_ = r.listen(nil) // Closing ports cannot fail.
}

// ServeHTTP is the readiness probe: a relay is Ready while it has a tunnel.
func (r *Relay) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if r.newestSession() == nil {
		http.Error(w, "farnode has no tunnel to this relay", http.StatusServiceUnavailable)
	}
}

func (r *Relay) serveTunnel(ctx context.Context, conn *net.TCPConn) {
	session := tunnel.NewSession(ctx, conn, tunnel.Relay)
	err := session.Run(func(stream *tunnel.Stream, purpose []byte) {
		switch command, err := tunnel.ParseCommand(purpose); {
		case err != nil:
			answer(stream, err)
		case command.Listen != nil:
			err := r.listen(*command.Listen)
			if err == nil {
				r.activate(session)
			}
			answer(stream, err)
		default:
			r.dial(stream, command.Dial)
		}
	})
	r.options.Log.WithError(err).Info("a tunnel has ended")
}

// answer ends a command's stream cleanly, with the text of an error if there is one.
func answer(stream *tunnel.Stream, err error) {
	if err != nil {
		_, _ = io.WriteString(stream, err.Error())
	}
	stream.CloseWrite()
	_, _ = stream.WriteTo(io.Discard)
}

func (r *Relay) activate(session *tunnel.Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.sessions, session) {
		r.sessions = append(r.sessions, session)
		r.options.Log.Info("a tunnel is open")
	}
}

// newestSession returns nil if there is no tunnel.
func (r *Relay) newestSession() *tunnel.Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sessions = slices.DeleteFunc(r.sessions, func(s *tunnel.Session) bool { return s.Context().Err() != nil })
	if len(r.sessions) == 0 {
		return nil
	}
	return r.sessions[len(r.sessions)-1]
}

// listen opens and closes ports until exactly these are open. Connections through a port that closes go on.
func (r *Relay) listen(ports []uint16) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted := sets.New(ports...)
	for port, listener := range r.listeners {
		if !wanted.Has(port) {
			_ = listener.Close()
			delete(r.listeners, port)
		}
	}
	for port := range wanted {
		if r.listeners[port] != nil {
			continue
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(r.options.Address, strconv.Itoa(int(port))))
		if err != nil {
			return err
		}
		r.listeners[port] = listener
		go tunnel.Serve(listener, func(conn *net.TCPConn) { r.forward(conn, port) })
	}
	return nil
}

// forward resets a connection that no tunnel takes, so that its client does not hang.
func (r *Relay) forward(conn *net.TCPConn, port uint16) {
	outbound := tunnel.Outbound{Port: port, Source: conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()}
	var stream *tunnel.Stream
	err := wait.PollUntilContextTimeout(context.Background(), tunnelPoll, tunnelTimeout, true, func(context.Context) (bool, error) {
		session := r.newestSession()
		if session == nil {
			return false, nil
		}
		var err error
		stream, err = tunnel.OpenFor(session, outbound)
		if errors.Is(err, tunnel.ErrTooManyStreams) {
			return false, err
		}
		return err == nil, nil
	})
	if err != nil {
		r.options.Log.WithError(err).WithField("source", outbound.Source.String()).Debug("no tunnel takes a connection")
		tunnel.Reset(conn)
		return
	}
	r.splice(conn, stream)
}

func (r *Relay) dial(stream *tunnel.Stream, to netip.AddrPort) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(stream.Context(), "tcp", to.String())
	if err != nil {
		r.options.Log.WithError(err).Debug("a pod does not take a connection")
		return
	}
	r.splice(conn.(*net.TCPConn), stream)
}

func (r *Relay) splice(conn *net.TCPConn, stream *tunnel.Stream) {
	r.connections.add(1)
	tunnel.Splice(conn, stream)
	if burstEnded := r.connections.add(-1); burstEnded {
		time.AfterFunc(freeDelay, freeMemory)
	}
}
