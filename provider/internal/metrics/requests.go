package metrics

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Requests returns a wrapper that counts the requests to one side. prefix is the path of its server's address.
func (m *Metrics) Requests(side string) func(next http.RoundTripper, prefix string) http.RoundTripper {
	return func(next http.RoundTripper, prefix string) http.RoundTripper {
		return countingTransport{metrics: m, side: side, prefix: prefix, next: next}
	}
}

type countingTransport struct {
	metrics      *Metrics
	side, prefix string
	next         http.RoundTripper
}

func (c countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(r)
	// A request that farnode cancelled says nothing about the API server.
	if errors.Is(r.Context().Err(), context.Canceled) {
		return response, err
	}
	code := "none"
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	resource, verb := c.classify(r)
	c.metrics.requests.WithLabelValues(c.side, resource, verb, code).Inc()
	if err != nil || isErrorStatus(response.StatusCode) {
		c.metrics.errors.WithLabelValues(c.side, resource, code).Inc()
	}
	return response, err
}

// isErrorStatus leaves out the answers that a healthy controller gets all the time, such as 404 and 409.
func isErrorStatus(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		return true
	default:
		return status >= http.StatusInternalServerError
	}
}

func (c countingTransport) classify(r *http.Request) (resource, verb string) {
	location := *r.URL
	location.Path = strings.TrimPrefix(location.Path, strings.TrimSuffix(c.prefix, "/"))
	// On an error, info still holds what could be parsed.
	info, _ := requestInfo.NewRequestInfo(&http.Request{Method: r.Method, URL: &location})
	return cmp.Or(path.Join(info.Resource, info.Subresource), "discovery"), info.Verb
}
