package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/utils/dump"
)

// farnode runs a kubeconfig's exec plugin itself. client-go can neither end one that hangs nor stop waiting for it,
// and its errors can quote a token. This file keeps what a plugin has issued, and execplugin_run.go runs it.

const (
	// pluginRetry keeps the requests from starting a plugin that fails over and over.
	pluginRetry = time.Second
	// expiredOnArrival is how long a credential is used that this machine's clock calls expired when it is new.
	expiredOnArrival = time.Minute
)

// PluginError says that a request was not sent, since the kubeconfig's exec plugin gave no credential for it.
type PluginError struct {
	// command leaves out the arguments, which may hold a secret.
	command string
	cause   error
}

func (e *PluginError) Error() string {
	return fmt.Sprintf("the kubeconfig's credential plugin %q %v", filepath.Base(e.command), e.cause)
}

func (e *PluginError) Unwrap() error { return e.cause }

// IsPluginError reports whether err holds a PluginError.
func IsPluginError(err error) bool {
	_, is := errors.AsType[*PluginError](err)
	return is
}

// issuedCredential has a token, or a certificate and its key, or all three.
type issuedCredential struct {
	token, cert, key string
	expires          time.Time
}

// execPlugin runs its command once at a time, for all the requests that wait.
type execPlugin struct {
	command pluginCommand

	// mu guards the other two. latest is nil before the first run, and when the server has refused its credential.
	mu     sync.Mutex
	latest *pluginRun
	// failure is that of the last run that failed.
	failure error
}

// pluginRun is one run of a plugin. The fields below done may be read once that is closed.
type pluginRun struct {
	end  context.CancelFunc
	done chan struct{}

	issued issuedCredential
	err    error
	// again is when to run it again, or zero for never.
	again time.Time
}

// execPlugins holds each *execPlugin of the process by its command, so that reading a kubeconfig again starts no second login.
var execPlugins sync.Map

// execPluginOf returns nil if a kubeconfig has no plugin, or has credentials that win over it, as for kubectl.
func execPluginOf(c *rest.Config) (*execPlugin, error) {
	hasOwn := c.BearerToken != "" || c.BearerTokenFile != "" || c.Username != "" || c.CertFile != "" || len(c.CertData) > 0
	if c.ExecProvider == nil || hasOwn {
		return nil, nil
	}
	command, err := pluginCommandOf(c)
	if err != nil {
		return nil, err
	}
	plugin, _ := execPlugins.LoadOrStore(dump.ForHash(command), &execPlugin{command: command})
	return plugin.(*execPlugin), nil
}

// EndPlugins ends the exec plugins that still run, and their children. Call it before the process exits.
func EndPlugins() {
	for _, value := range execPlugins.Range {
		plugin := value.(*execPlugin)
		plugin.mu.Lock()
		run := plugin.latest
		plugin.mu.Unlock()
		if run != nil {
			run.end()
			<-run.done
		}
	}
}

// credential waits no longer than ctx. The plugin runs on, so that a slow one serves a later request.
func (p *execPlugin) credential(ctx context.Context) (issuedCredential, error) {
	run := p.currentRun()
	if run.isDone() {
		return run.issued, run.err
	}
	select {
	case <-run.done:
		return run.issued, run.err
	case <-ctx.Done():
		return issuedCredential{}, &PluginError{p.command.path, fmt.Errorf("has not answered in time: %w", context.Cause(ctx))}
	}
}

func (p *execPlugin) currentRun() *pluginRun {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil || p.latest.isSpent() {
		ctx, end := context.WithCancel(context.Background())
		p.latest = &pluginRun{end: end, done: make(chan struct{})}
		go p.carryOut(ctx, p.latest)
	}
	return p.latest
}

func (p *execPlugin) carryOut(ctx context.Context, run *pluginRun) {
	defer close(run.done)
	defer run.end()
	issued, err := p.command.run(ctx)
	now := time.Now()
	run.issued, run.again = issued, issued.expires
	switch {
	case err != nil:
		run.err, run.again = &PluginError{p.command.path, err}, now.Add(pluginRetry)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.failure = run.err
	case !issued.expires.IsZero() && issued.expires.Before(now):
		run.again = now.Add(expiredOnArrival)
	}
}

func (r *pluginRun) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *pluginRun) isSpent() bool {
	return r.isDone() && !r.again.IsZero() && time.Now().After(r.again)
}

// refused has the next request run the plugin again, unless it has run since.
func (p *execPlugin) refused(issued issuedCredential) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest != nil && p.latest.isDone() && p.latest.issued == issued {
		p.latest = nil
	}
}

// LastPluginFailure returns the same error until the kubeconfig's exec plugin fails again. isOver says that it has worked since.
func (c *connection) LastPluginFailure() (isOver bool, failure error) {
	p := c.current.Load().plugin
	if p == nil {
		return true, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest != nil && p.latest.isDone() && p.latest.err == nil, p.failure
}

// transport returns what build makes of a config, with the plugin's credentials. A nil plugin adds none.
func (p *execPlugin) transport(config *rest.Config, build func(*rest.Config) (http.RoundTripper, error)) (http.RoundTripper, error) {
	next, err := build(config)
	if p == nil || err != nil {
		return next, err
	}
	return &pluginTransport{plugin: p, config: config, build: build, next: next}, nil
}

type pluginTransport struct {
	plugin *execPlugin
	config *rest.Config
	build  func(*rest.Config) (http.RoundTripper, error)

	// mu guards next, and cert, which is the client certificate that it presents.
	mu   sync.Mutex
	cert string
	next http.RoundTripper
}

func (t *pluginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	issued, err := t.plugin.credential(request.Context())
	if err != nil {
		return nil, err
	}
	next, err := t.presenting(issued)
	if err != nil {
		return nil, err
	}
	if issued.token != "" {
		request = utilnet.CloneRequest(request)
		request.Header.Set("Authorization", "Bearer "+issued.token)
	}
	response, err := next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.plugin.refused(issued)
	}
	return response, err
}

// presenting returns a transport for a credential. A connection keeps the certificate that it began with, so a new one needs new ones.
func (t *pluginTransport) presenting(issued issuedCredential) (http.RoundTripper, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if issued.cert == t.cert {
		return t.next, nil
	}
	config := rest.CopyConfig(t.config)
	config.CertData, config.KeyData = []byte(issued.cert), []byte(issued.key)
	next, err := t.build(config)
	if err != nil {
		return nil, err
	}
	utilnet.CloseIdleConnectionsFor(t.next)
	t.cert, t.next = issued.cert, next
	return next, nil
}

func (t *pluginTransport) WrappedRoundTripper() http.RoundTripper {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.next
}
