package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/logs/keep"
	"github.com/farnode/farnode/provider/internal/server/serving"
)

// answerTimeout bounds the wait for the remote's response header, so that a
// link that drops packets gives an error and not a hang.
const answerTimeout = 30 * time.Second

// proxy passes requests about host pods to the remote pods behind them.
type proxy struct {
	remote Remote
	pods   Pods
	// remoteClock is that of the lines of a kept log.
	remoteClock *cluster.Clock
	// kept may be nil.
	kept                             *keep.Store
	log                              logrus.FieldLogger
	answerTimeout, keptAnswerTimeout time.Duration
}

// upgrade serves a subresource whose connection turns into a stream both ways.
func (p *proxy) upgrade(sub subresource) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !isUpgrade(r) {
			sub.writeError(w, httpError{http.StatusBadRequest, "Upgrade request required"})
			return
		}
		host, err := p.hostPod(r)
		if err == nil {
			err = p.forward(w, r, sub, host, p.answerTimeout)
		}
		if err != nil {
			sub.writeError(w, err)
		}
	}
}

func (p *proxy) hostPod(r *http.Request) (*corev1.Pod, error) {
	return p.pods.HostPod(r.Context(), r.PathValue("namespace"), r.PathValue("pod"))
}

// forward passes a request on to the remote pod behind host. With an error it has written nothing,
// except for the header if that is a droppedLogError.
func (p *proxy) forward(w http.ResponseWriter, r *http.Request, sub subresource, host *corev1.Pod, timeout time.Duration) (failure error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	tooLate := fmt.Errorf("no answer within %s", timeout)
	unanswered := time.AfterFunc(timeout, func() { cancel(tooLate) })
	defer unanswered.Stop()

	target, err := p.pods.Locate(ctx, host)
	if err != nil {
		return err
	}
	location, err := remoteURL(p.remote, "api", "v1", "namespaces", target.Namespace, "pods", target.Name, sub.name)
	if err != nil {
		return err
	}
	location.RawQuery = sub.query(r).Encode()

	answered, body := false, &logBody{}
	reverseProxy := &httputil.ReverseProxy{
		// Logs too get a connection each: over HTTP/2, 4 MiB would pile up here for every reader that is slow.
		Transport:     p.remote.UpgradeTransport(),
		FlushInterval: -1,
		ErrorLog:      serving.ErrorLog(p.log),
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out = (&http.Request{Method: r.Method, URL: location, Header: sub.requestHeader(r.Header)}).WithContext(ctx)
		},
		ModifyResponse: func(response *http.Response) error {
			answered = true
			// A redirect is an error too, because the host would follow it with its own credentials.
			if !sub.succeeded(response.StatusCode) {
				return remoteError(response).renamed(target.Name, host.Name)
			}
			if !unanswered.Stop() {
				return unreachable(tooLate)
			}
			sub.adaptResponse(ctx, response)
			if !sub.upgrades {
				body.ReadCloser, response.Body = response.Body, body
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if failure = err; !answered {
				failure = unreachable(cmp.Or(context.Cause(ctx), err))
			}
		},
	}
	reverseProxy.ServeHTTP(w, r.WithContext(ctx))
	return cmp.Or(failure, body.dropped)
}

func unreachable(cause error) error {
	return httpError{http.StatusBadGateway, "cannot reach the remote cluster: " + cause.Error()}
}

func (s subresource) requestHeader(in http.Header) http.Header {
	if s.upgrades {
		return upgradeRequestHeader(in)
	}
	return http.Header{}
}

func (s subresource) succeeded(code int) bool {
	if s.upgrades {
		return code == http.StatusSwitchingProtocols
	}
	// A pod that the remote has not scheduled has an empty log.
	return code == http.StatusOK || code == http.StatusNoContent
}

// adaptResponse makes the remote's successful response into a kubelet's.
func (s subresource) adaptResponse(ctx context.Context, response *http.Response) {
	if !s.upgrades {
		response.StatusCode = http.StatusOK
		response.Header = textHeader()
		response.Body = newReadAhead(response.Body)
		return
	}
	// ReverseProxy leaves the connection open if the remote chose another protocol.
	connection := response.Body
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	response.Header = upgradeResponseHeader(response.Header)
}

func (s subresource) writeError(w http.ResponseWriter, err error) {
	answer := asHTTPError(err)
	if !s.upgrades {
		answer = answer.forLogs()
	}
	writeText(w, answer.code, answer.message)
}

func isUpgrade(r *http.Request) bool {
	protocol := strings.ToLower(r.Header.Get("Upgrade"))
	return protocol == "websocket" || strings.HasPrefix(protocol, "spdy/")
}

// remoteURL is the address of a path on the remote's API server. It refuses a
// segment that would lead anywhere else.
func remoteURL(remote Remote, segments ...string) (*url.URL, error) {
	for _, segment := range segments {
		if segment == "" || len(rest.IsValidPathSegmentName(segment)) > 0 {
			return nil, fmt.Errorf("%q is not a name on the remote", segment)
		}
	}
	base := remote.URL()
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: path.Join("/", base.Path, path.Join(segments...))}, nil
}
