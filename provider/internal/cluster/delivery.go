package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
)

type doubtKey struct{}

// TrackDelivery returns a context for one call of a client, and a function that reports whether the server may have
// carried it out. The call's error cannot tell: it may have been sent several times, or have run out of time unsent.
func TrackDelivery(ctx context.Context) (context.Context, func() bool) {
	doubt := new(atomic.Bool)
	return context.WithValue(ctx, doubtKey{}, doubt), doubt.Load
}

// doubter tells TrackDelivery of every request that was not plainly turned away.
type doubter struct{ next http.RoundTripper }

func (d doubter) RoundTrip(request *http.Request) (*http.Response, error) {
	doubt, asked := request.Context().Value(doubtKey{}).(*atomic.Bool)
	if err := request.Context().Err(); asked && err != nil {
		return nil, err
	}
	response, err := d.next.RoundTrip(request)
	if asked && !turnedAway(response, err) {
		doubt.Store(true)
	}
	return response, err
}

func turnedAway(response *http.Response, err error) bool {
	if err != nil {
		network, ok := errors.AsType[*net.OpError](err)
		return ok && (network.Op == "dial" || network.Op == "proxyconnect")
	}
	return response.StatusCode >= http.StatusBadRequest && response.StatusCode < http.StatusInternalServerError
}
