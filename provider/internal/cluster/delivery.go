package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
)

type deliveryKey struct{}

// TrackDelivery returns a context for one call of a client, and a function that reports whether the server may have
// carried it out. The call's error cannot tell: it may have been sent several times, or have run out of time unsent.
func TrackDelivery(ctx context.Context) (context.Context, func() bool) {
	maybeDelivered := new(atomic.Bool)
	return context.WithValue(ctx, deliveryKey{}, maybeDelivered), maybeDelivered.Load
}

// deliveryTracker tells TrackDelivery of every request that was not plainly turned away.
type deliveryTracker struct{ next http.RoundTripper }

func (d deliveryTracker) RoundTrip(request *http.Request) (*http.Response, error) {
	maybeDelivered, tracked := request.Context().Value(deliveryKey{}).(*atomic.Bool)
	if err := request.Context().Err(); tracked && err != nil {
		return nil, err
	}
	response, err := d.next.RoundTrip(request)
	if tracked && !surelyRejected(response, err) {
		maybeDelivered.Store(true)
	}
	return response, err
}

// surelyRejected reports whether a request never reached the server, or got a 4xx from it.
func surelyRejected(response *http.Response, err error) bool {
	if IsPluginError(err) {
		return true
	}
	if err != nil {
		network, ok := errors.AsType[*net.OpError](err)
		if !ok {
			return false
		}
		return network.Op == "dial" || network.Op == "proxyconnect"
	}
	return response.StatusCode >= http.StatusBadRequest && response.StatusCode < http.StatusInternalServerError
}
