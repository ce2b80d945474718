package cluster

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
)

// transportFor is rest.TransportFor, made safe from an exec plugin's faults.
func transportFor(config *rest.Config) (http.RoundTripper, error) {
	transport, err := rest.TransportFor(config)
	if err != nil || config.ExecProvider == nil {
		return transport, err
	}
	return execPluginTransport{transport}, nil
}

// execPluginTransport ends a request with its context. client-go waits for an exec plugin without
// limit, so one that hangs would hold up every probe, and the node would go on looking healthy.
type execPluginTransport struct{ next http.RoundTripper }

func (t execPluginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	type result struct {
		response *http.Response
		err      error
	}
	ctx := request.Context()
	done := make(chan result)
	go func() {
		response, err := t.next.RoundTrip(request.Clone(ctx))
		select {
		case done <- result{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case r := <-done:
		// The parser's own words can quote the output, and so a token.
		if r.err != nil && strings.HasPrefix(r.err.Error(), "getting credentials: decoding stdout") {
			return nil, errors.New("the exec plugin did not print an ExecCredential of the kubeconfig's apiVersion")
		}
		return r.response, r.err
	}
}

func (t execPluginTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
