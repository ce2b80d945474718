package cluster

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/util/connrotation"
)

// connection is the way to one cluster. Its address, CA and credentials can change under the clients that use it.
type connection struct {
	dialer *connrotation.Dialer
	// first is the address that the clients were made for.
	first   *url.URL
	current atomic.Pointer[credentials]
}

func newConnection(read *credentials, dialer *connrotation.Dialer) *connection {
	c := &connection{dialer: dialer, first: read.server}
	c.current.Store(read)
	return c
}

// clients follow the connection, through the one of its transports that pick chooses.
func (c *connection) clients(pick func(*credentials) http.RoundTripper, qps int) (Clients, error) {
	clients, err := newClients(c.first, currentTransport{c, pick}, qps)
	clients.plugin = c.current.Load().plugin
	return clients, err
}

func mainTransport(c *credentials) http.RoundTripper     { return c.transport }
func separateTransport(c *credentials) http.RoundTripper { return c.separate }

// currentTransport sends a request with the newest credentials, to the server that they name.
type currentTransport struct {
	connection *connection
	pick       func(*credentials) http.RoundTripper
}

func (t currentTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	now, first := t.connection.current.Load(), t.connection.first
	if *now.server != *first {
		request = request.Clone(request.Context())
		request.Host = ""
		request.URL.Scheme, request.URL.Host = now.server.Scheme, now.server.Host
		request.URL.Path = now.server.Path + strings.TrimPrefix(request.URL.Path, first.Path)
		request.URL.RawPath = ""
	}
	return t.pick(now).RoundTrip(request)
}

// Files returns the kubeconfig in force and the files that it names. When one changes, call Reload.
func (c *connection) Files() []string {
	now := c.current.Load()
	return filesOf(now.kubeconfigs, now.config)
}

// switchTo puts the credentials of another connection in force, if check passes. Streams that are open go on.
func (c *connection) switchTo(ctx context.Context, candidate *connection, check func(context.Context) error) error {
	next := candidate.current.Load()
	// A rejected one is tried again every few seconds, each time on a new connection.
	defer utilnet.CloseIdleConnectionsFor(next.transport)
	if err := check(ctx); err != nil {
		return err
	}
	c.current.Store(next)
	return nil
}

// Reconnect closes every connection to the cluster.
func (c *connection) Reconnect() { c.dialer.CloseAll() }

// Account returns farnode's own service account, if it is one. It is known once the cluster has been probed.
func (c *connection) Account() types.NamespacedName { return c.current.Load().account() }

// URL returns the API server's address.
func (c *connection) URL() *url.URL { return new(*c.current.Load().server) }
