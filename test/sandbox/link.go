package sandbox

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// A Link is one test's own way to an API server: a proxy that can misbehave on request,
// without disturbing other tests. It needs no root.
type Link struct {
	t       T
	cluster *Cluster
	address string
	wire    *wire
	server  *http.Server
	proxy   *httputil.ReverseProxy
	// watches holds each open *watchStream as a key.
	watches sync.Map

	mu       sync.Mutex
	listener net.Listener
	faults   faults
	hook     func(*Exchange)
}

type faults struct {
	delay  time.Duration
	status int
}

// Link starts a link to the cluster's API server.
func (c *Cluster) Link(t T) *Link {
	t.Helper()
	pair, err := c.CA.Server("127.0.0.1")
	check(t, err)
	certificate, err := pair.TLS()
	check(t, err)
	target, err := url.Parse(c.Server)
	check(t, err)

	// HTTP/1.1 upstream, because SPDY and WebSocket upgrades cannot cross HTTP/2.
	upstream := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.Roots()}, MaxIdleConnsPerHost: 100, DisableCompression: true}
	quiet := log.New(io.Discard, "", 0)
	l := &Link{t: t, cluster: c, address: hostPort("127.0.0.1", FreePort()), wire: newWire()}
	l.proxy = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     upstream,
		FlushInterval: -1,
		ErrorLog:      quiet,
	}
	l.server = &http.Server{
		Handler:     http.HandlerFunc(l.serve),
		TLSConfig:   &tls.Config{Certificates: []tls.Certificate{certificate}},
		ErrorLog:    quiet,
		ConnContext: withConnection,
	}
	l.Mend()
	t.Cleanup(func() {
		l.Refuse()
		_ = l.server.Close()
		upstream.CloseIdleConnections()
	})
	return l
}

// Roots returns the cluster's authority, for verifying servers.
func (c *Cluster) Roots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.CA.Cert)
	return roots
}

// As returns the same user with a kubeconfig and clients that go through the link.
// It must have a token, since a client certificate cannot pass a proxy.
func (l *Link) As(user *User) *User {
	l.t.Helper()
	if user.Token == "" {
		l.t.Fatalf("%s has no token: use Cluster.Admin or Cluster.ServiceAccount", user.Name)
	}
	return l.cluster.tokenUser(l.t, "https://"+l.address, user.Name, user.Token)
}

// Cut makes the link a black hole: nothing passes on any connection, and none is reset or closed.
// The kernel still completes new TCP connections, which then hang in the TLS handshake.
func (l *Link) Cut() { l.wire.stall(true) }

// Refuse resets every connection and refuses new ones.
func (l *Link) Refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener != nil {
		_ = l.listener.Close()
		l.listener = nil
	}
	l.wire.resetAll()
	l.wire.stall(false)
}

// Reset ends every open connection, and with them all watches. New connections work.
func (l *Link) Reset() { l.wire.resetAll() }

// Delay holds each new request for this long.
func (l *Link) Delay(delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults.delay = delay
}

// Answer makes the link answer each new request itself, as Exchange.Answer does.
// Open watches go on unless Reset ends them.
func (l *Link) Answer(status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults.status = status
}

// Hook calls hook, concurrently, for each new request, which waits until hook returns.
// Unless hook decides otherwise, the request then passes. Hook(nil) removes it.
func (l *Link) Hook(hook func(*Exchange)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hook = hook
}

// Mend undoes Cut, Refuse, Delay and Answer. The hook stays.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = faults{}
	l.wire.stall(false)
	if l.listener != nil {
		return
	}
	listener, err := net.Listen("tcp", l.address)
	if err != nil {
		l.t.Errorf("link to cluster %q: %v", l.cluster.Name, err)
		return
	}
	l.listener = listener
	go func() { _ = l.server.ServeTLS(wireListener{Listener: listener, wire: l.wire}, "", "") }()
}

func (l *Link) serve(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	faults, hook := l.faults, l.hook
	l.mu.Unlock()

	select {
	case <-time.After(faults.delay):
	case <-r.Context().Done():
		return
	}
	exchange, err := newExchange(l.proxy, r)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	case faults.status != 0:
		exchange.Answer(faults.status)
	case hook != nil:
		hook(exchange)
	}
	if exchange.Verb == "watch" {
		l.serveWatch(w, exchange)
		return
	}
	exchange.finish(w)
}
