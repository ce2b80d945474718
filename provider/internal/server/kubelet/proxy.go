package kubelet

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"
)

// answerTimeout bounds the wait for the remote's response header, so that a
// link that drops packets gives an error and not a hang.
const answerTimeout = 30 * time.Second

// proxy passes requests about host pods to the remote pods behind them.
type proxy struct {
	remote        Remote
	pods          Pods
	log           logrus.FieldLogger
	answerTimeout time.Duration
}

func (p *proxy) to(sub subresource) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fail := func(err error) {
			f := asFailure(err)
			if !sub.upgrades {
				f = f.forLogs()
			}
			writeText(w, f.code, f.message)
		}

		if sub.upgrades && !isUpgrade(r) {
			fail(failure{http.StatusBadRequest, "Upgrade request required"})
			return
		}
		target, err := p.pods.Locate(r.Context(), r.PathValue("namespace"), r.PathValue("pod"))
		if err != nil {
			fail(err)
			return
		}
		location, err := remoteURL(p.remote, "api", "v1", "namespaces", target.Namespace, "pods", target.Name, sub.name)
		if err != nil {
			fail(err)
			return
		}
		location.RawQuery = sub.query(r).Encode()
		p.forward(w, r, sub, target, location, fail)
	}
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request, sub subresource, target Target, location *url.URL, fail func(error)) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	unanswered := time.AfterFunc(p.answerTimeout, func() { cancel(fmt.Errorf("no answer within %s", p.answerTimeout)) })
	defer unanswered.Stop()

	header, success := http.Header{}, http.StatusOK
	if sub.upgrades {
		header, success = upgradeRequestHeader(r.Header), http.StatusSwitchingProtocols
	}
	answered := false
	(&httputil.ReverseProxy{
		// Logs too get a connection each: over HTTP/2, 4 MiB would pile up here for every reader that is slow.
		Transport:     p.remote.UpgradeTransport(),
		FlushInterval: -1,
		ErrorLog:      debugLogger(p.log),
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out = (&http.Request{Method: r.Method, URL: location, Header: header}).WithContext(ctx)
		},
		ModifyResponse: func(response *http.Response) error {
			answered = true
			// A pod that the remote has not scheduled has an empty log.
			if !sub.upgrades && response.StatusCode == http.StatusNoContent {
				response.StatusCode = success
			}
			// Redirects end here too: the host would follow one with its own credentials.
			if response.StatusCode != success {
				return remoteFailure(response).renamed(target.Name, r.PathValue("pod"))
			}
			unanswered.Stop()
			if sub.upgrades {
				// ReverseProxy leaves it open if the remote chose another protocol.
				connection := response.Body
				context.AfterFunc(ctx, func() { _ = connection.Close() })
				response.Header = upgradeResponseHeader(response.Header)
			} else {
				response.Header, response.Body = textHeader(), gather(response.Body)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if !answered {
				if cause := context.Cause(ctx); cause != nil {
					err = cause
				}
				err = failure{http.StatusBadGateway, "cannot reach the remote cluster: " + err.Error()}
			}
			fail(err)
		},
	}).ServeHTTP(w, r.WithContext(ctx))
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
