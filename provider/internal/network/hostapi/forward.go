package hostapi

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/server/serving"
)

const (
	// tokenLifetime is the shortest that an API server grants.
	tokenLifetime = 10 * time.Minute
	tokenRenewal  = tokenLifetime / 2
	tokenExpiry   = tokenLifetime - time.Minute
)

var errTokenRejected = errors.New("the host answered 401")

// hostToken is a token of a host pod.
type hostToken struct {
	secret string
	issued time.Time
}

func (p *Proxy) tokenFor(ctx context.Context, host *corev1.Pod) (hostToken, *refusal) {
	return p.tokens.get(ctx, host.UID, func(ctx context.Context, _ hostToken) (hostToken, *refusal) {
		p.options.Metrics.TokenRequests.Inc()
		secret, err := p.options.RequestToken(ctx, host, tokenLifetime)
		switch account := host.Namespace + "/" + host.Spec.ServiceAccountName; {
		case err == nil:
			return hostToken{secret, time.Now()}, nil
		case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
			return hostToken{}, forbidden(refusedEnded, "pod %s or its service account %s has gone from the host", cluster.Key(host), account)
		case apierrors.IsForbidden(err):
			return hostToken{}, unavailable("the host forbids farnode a token of %s; farnode doctor prints the missing rules", account).because(err)
		default:
			return hostToken{}, unavailable("the host has given no token of %s; farnode's log has the cause", account).because(err)
		}
	})
}

// forward sends a request to the host as one of its pods, and streams the answer back. It refuses only if it has written nothing.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, host *corev1.Pod) (refused *refusal) {
	token, refused := p.tokenFor(r.Context(), host)
	if refused != nil {
		return refused
	}
	p.options.Metrics.Open.Inc()
	defer p.options.Metrics.Open.Dec()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	answered := false
	reverseProxy := &httputil.ReverseProxy{
		Transport: p.options.Transport, ErrorLog: serving.ErrorLog(p.options.Log),
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out = (&http.Request{
				Method: r.Method, URL: p.urlOnHost(pr.Out.URL), Header: headerForHost(r.Header, token.secret),
				Body: pr.Out.Body, ContentLength: pr.Out.ContentLength,
			}).WithContext(ctx)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusUnauthorized {
				return errTokenRejected
			}
			answered = true
			p.options.Metrics.Requests.WithLabelValues(string(forwarded)).Inc()
			adaptResponse(ctx, response)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			// A host that has rejected a new token would reject the next one too.
			if errors.Is(err, errTokenRejected) && time.Since(token.issued) > refusalTTL {
				p.tokens.forget(host.UID)
			}
			if refused = failureOf(r, err); answered {
				// Only an upgrade fails this late, and its connection may have been taken over.
				panic(http.ErrAbortHandler)
			}
		},
	}
	reverseProxy.ServeHTTP(w, r.WithContext(ctx))
	if answered {
		flush(w, r)
	}
	return refused
}

// urlOnHost leaves out the client's own encoding of the path, so that the host reads the very path that was checked.
func (p *Proxy) urlOnHost(asked *url.URL) *url.URL {
	base := p.options.Host
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: strings.TrimSuffix(base.Path, "/") + asked.Path, RawQuery: asked.RawQuery}
}

func adaptResponse(ctx context.Context, response *http.Response) {
	response.Header = headerForPod(response.Header)
	body := response.Body
	if response.StatusCode == http.StatusSwitchingProtocols {
		// ReverseProxy leaves the connection open if the host chose another protocol.
		context.AfterFunc(ctx, func() { _ = body.Close() })
		return
	}
	response.Trailer, response.Body = nil, trailerless{body, response}
}

// trailerless drops the trailers, which arrive with the end of a body.
type trailerless struct {
	io.ReadCloser
	response *http.Response
}

func (t trailerless) Close() error {
	err := t.ReadCloser.Close()
	t.response.Trailer = nil
	return err
}

// failureOf says why the host gave no answer that can be passed on. The pod is told nothing of the host's addresses.
func failureOf(r *http.Request, err error) *refusal {
	if r.Context().Err() != nil {
		return clientGone
	}
	if errors.Is(err, errTokenRejected) {
		return unavailable("the host has not accepted the token that farnode holds for this pod")
	}
	refused := unavailable("the host's API server does not answer; farnode's log has the cause").because(err)
	failed, _ := errors.AsType[*net.OpError](err)
	neverSent := failed != nil && failed.Op == "dial"
	refused.mayHaveRun = !neverSent && r.Method != http.MethodGet
	return refused
}
