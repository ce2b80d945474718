package cluster

import (
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/farnode/farnode/provider/internal/version"
)

// Clients are what the two clusters have in common.
type Clients struct {
	Core     kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	// Unthrottled has no rate limit, so that leases and probes never queue behind work.
	Unthrottled kubernetes.Interface

	watches *watchHealth
	http    *http.Client
	clock   *Clock
	// plugin is the exec plugin of the first credentials, or nil.
	plugin *execPlugin
	// prefix is the path under which the API is served, as behind a proxy.
	prefix string
}

// Instrument wraps every request of the clients. Call it before their first use.
func (c *Clients) Instrument(wrap func(next http.RoundTripper, pathPrefix string) http.RoundTripper) {
	c.http.Transport = wrap(c.http.Transport, c.prefix)
}

// SetTimeout bounds each request, for a command that watches nothing. Call it before the first.
func (c *Clients) SetTimeout(timeout time.Duration) {
	if c.plugin != nil && c.plugin.command.onTerminal {
		c.http.Transport = afterLogin{c.plugin, &http.Client{Transport: c.http.Transport, Timeout: timeout}}
		return
	}
	c.http.Timeout = timeout
}

func newClients(server *url.URL, transport http.RoundTripper, qps int) (c Clients, err error) {
	c.clock = &Clock{}
	limiter := newRetryAfterLimiter(deliveryTracker{dateReader{c.clock, transport}}, qps)
	client := &http.Client{Transport: limiter}
	c.http = client
	c.watches = &watchHealth{}
	c.prefix = server.Path
	plain := &rest.Config{Host: server.String(), UserAgent: userAgent(), WarningHandler: rest.NoWarnings{}, RateLimiter: limiter}
	typed := rest.CopyConfig(plain)
	typed.ContentType = runtime.ContentTypeProtobuf
	typed.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	unthrottled := rest.CopyConfig(typed)
	unthrottled.RateLimiter = nil
	unthrottled.QPS = -1

	if c.Core, err = kubernetes.NewForConfigAndClient(typed, client); err != nil {
		return c, err
	}
	if c.Unthrottled, err = kubernetes.NewForConfigAndClient(unthrottled, client); err != nil {
		return c, err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(plain, client); err != nil {
		return c, err
	}
	c.Metadata, err = metadata.NewForConfigAndClient(plain, client)
	return c, err
}

func userAgent() string { return "farnode/" + version.String() }

// newDialer tracks its connections, so that those which a cut link left hanging can be closed.
func newDialer() *connrotation.Dialer {
	return connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext)
}
