package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/metrics"
	relaypod "github.com/farnode/farnode/provider/internal/network/relay"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

const (
	borrowed    = "borrowed"
	testTimeout = 20 * time.Second
)

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	minio    = types.NamespacedName{Namespace: "flyte", Name: "minio"}
	task     = types.NamespacedName{Namespace: "team", Name: "task"}
)

// network is a gateway, a real relay and a host Service that echoes, all on loopback. So every client has the address of task's copy.
type network struct {
	*Gateway
	t       *testing.T
	index   *podindex.Index
	metrics *metrics.Metrics
	log     *logtest.Hook
	service *echoServer
	// port is the relay's port for the Service.
	port uint16
	// forbidden has the config allow nothing, and offline has every port-forward fail.
	forbidden, offline atomic.Bool
	// listeners and tunnels are by relay: where it takes a tunnel, and the last port-forward to it.
	listeners, tunnels sync.Map
}

func newNetwork(t *testing.T) *network {
	n := newGateway(t)
	n.startRelay("a", loopback)
	n.SetRelays(borrowed, []Relay{{Name: "a", UID: "a"}})
	n.awaitTunnel("a")
	return n
}

func newGateway(t *testing.T) *network {
	log, hook := logtest.NewNullLogger()
	n := &network{t: t, index: podindex.New(), log: hook, service: newEchoServer(t), port: freePort(t)}
	n.metrics = metrics.New("east", func() metrics.Snapshot { return metrics.Snapshot{} })
	n.Gateway = New(t.Context(), Options{
		Connect: n.portForward, Pods: n.index, MayDial: netip.Addr.IsLoopback, Address: loopback, Metrics: n.metrics.Network, Log: log,
		Allows: func(service types.NamespacedName, hostNamespace string) bool {
			return service == minio && hostNamespace == task.Namespace && !n.forbidden.Load()
		},
	})
	n.setCopy(borrowed, corev1.PodRunning)
	n.SetRoutes(borrowed, Routes{n.port: n.service.route()})
	return n
}

func (n *network) portForward(ctx context.Context, relay types.NamespacedName) (io.ReadWriteCloser, error) {
	listener, found := n.listeners.Load(relay.Name)
	if !found || n.offline.Load() {
		return nil, errors.New("the remote does not answer")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", listener.(net.Listener).Addr().String())
	if err == nil {
		n.tunnels.Store(relay.Name, conn)
	}
	return conn, err
}

func (n *network) startRelay(name string, address netip.Addr) *relaypod.Relay {
	log, _ := logtest.NewNullLogger()
	listener := listen(n.t)
	n.listeners.Store(name, listener)
	r := relaypod.New(relaypod.Options{Tunnels: listener, Address: address.String(), Log: log})
	go r.Run(n.t.Context())
	return r
}

func (n *network) awaitTunnel(relay types.UID) {
	n.t.Helper()
	eventually(n.t, "the tunnel is open", func() bool { return n.Tunnel(borrowed, relay).Open })
}

func (n *network) cutTunnel(relay string) {
	conn, _ := n.tunnels.Load(relay)
	_ = conn.(net.Conn).Close()
}

type onePod struct{ pod *corev1.Pod }

func (o onePod) Entry(types.NamespacedName) *cluster.PodEntry { return cluster.NewEntry(o.pod) }
func (onePod) State(string) cluster.State                     { return cluster.State{Listed: true} }

func (n *network) setCopy(remoteNamespace string, phase corev1.PodPhase) {
	host := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: task.Namespace, Name: task.Name, UID: "host"}}
	remote := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: remoteNamespace, Name: task.Name, UID: "remote"},
		Status:     corev1.PodStatus{Phase: phase, PodIP: loopback.String(), PodIPs: []corev1.PodIP{{IP: loopback.String()}}},
	}
	n.index.Update(n.t.Context(), onePod{host}, task, func(*corev1.Pod) (*cluster.PodEntry, bool) { return cluster.NewEntry(remote), true })
}

func (n *network) awaitSeries(name, labels string, value int) {
	n.t.Helper()
	want := fmt.Sprintf("farnode_network_%s{cluster=\"east\"%s} %d\n", name, labels, value)
	eventually(n.t, "the metrics have "+want, func() bool {
		page := httptest.NewRecorder()
		n.metrics.Handler().ServeHTTP(page, httptest.NewRequestWithContext(n.t.Context(), http.MethodGet, "/metrics", nil))
		return strings.Contains(page.Body.String(), want)
	})
}

func (n *network) awaitCount(direction string, result verdict, count int) {
	n.t.Helper()
	n.awaitSeries("connections_total", fmt.Sprintf(",direction=%q,result=%q", direction, result), count)
}

// checkRefused wants so many refusals counted, one logged, and no connection to the Service.
func (n *network) checkRefused(direction string, result verdict, count int) {
	n.t.Helper()
	n.awaitCount(direction, result, count)
	lines := slices.DeleteFunc(n.log.AllEntries(), func(e *logrus.Entry) bool { return e.Data["result"] != string(result) })
	if reached := n.service.accepted.Load(); len(lines) != 1 || reached != 0 {
		n.t.Errorf("%s: %d lines are logged, and %d connections reached the server", result, len(lines), reached)
	}
}

func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func portOf(listener net.Listener) uint16 { return listener.Addr().(*net.TCPAddr).AddrPort().Port() }

// portsTried makes each port that takePort tries a new one.
var portsTried atomic.Int32

// takePort listens below the ports that the kernel hands out, so that no client gets this one once it is free again.
func takePort(t *testing.T) (listener *net.TCPListener) {
	t.Helper()
	const first, count = 20000, 10000
	eventually(t, "a port is free", func() bool {
		port := first + (os.Getpid()*100+int(portsTried.Add(1)))%count
		listener, _ = net.ListenTCP("tcp", &net.TCPAddr{IP: loopback.AsSlice(), Port: port})
		return listener != nil
	})
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func freePort(t *testing.T) uint16 {
	listener := takePort(t)
	defer listener.Close()
	return portOf(listener)
}

type echoServer struct {
	net.Listener
	accepted atomic.Int32
}

func newEchoServer(t *testing.T) *echoServer {
	server := &echoServer{Listener: listen(t)}
	go tunnel.Serve(server, func(conn *net.TCPConn) {
		defer conn.Close()
		server.accepted.Add(1)
		_, _ = io.Copy(conn, conn)
	})
	return server
}

func (s *echoServer) route() *Route {
	return &Route{Service: minio, Addresses: []string{s.Addr().String()}}
}

// client keeps the error of its dial, since a reset can come before that returns.
type client struct {
	net.Conn
	err error
}

func (n *network) dial(port uint16) client { return n.dialAt(netip.AddrPortFrom(loopback, port)) }

func (n *network) dialAt(address netip.AddrPort) client {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: loopback.AsSlice()}}
	conn, err := dialer.DialContext(n.t.Context(), "tcp", address.String())
	if err == nil {
		n.t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(testTimeout))
	}
	return client{conn, err}
}

func (c client) echo() error {
	if c.err != nil {
		return c.err
	}
	if _, err := io.WriteString(c, "ping"); err != nil {
		return err
	}
	answer := make([]byte, 4)
	if _, err := io.ReadFull(c, answer); err != nil || string(answer) == "ping" {
		return err
	}
	return fmt.Errorf("the answer is %q", answer)
}

func (c client) checkEcho(t *testing.T) client {
	t.Helper()
	if err := c.echo(); err != nil {
		t.Fatalf("there is no echo: %v", err)
	}
	return c
}

func (c client) checkReset(t *testing.T) {
	t.Helper()
	err := c.err
	if err == nil {
		_, err = c.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
