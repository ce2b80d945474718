package cluster

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestARequestMayHaveBeenDeliveredUnlessItWasPlainlyRejected(t *testing.T) {
	answer := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
	}
	for name, c := range map[string]struct {
		// A nil handler is a server that is down.
		handler http.HandlerFunc
		want    bool
	}{
		"no connection": {nil, false},
		"too busy":      {answer(http.StatusTooManyRequests), false},
		"timed out":     {answer(http.StatusGatewayTimeout), true},
		"hung up":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.handler)
			defer server.Close()
			if c.handler == nil {
				server.Close()
			}
			ctx, maybeDelivered := TrackDelivery(t.Context())
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
			if err != nil {
				t.Fatal(err)
			}
			response, err := deliveryTracker{server.Client().Transport}.RoundTrip(request)
			if err == nil {
				defer response.Body.Close()
			}
			if maybeDelivered() != c.want {
				t.Errorf("maybe delivered: %t, after the error %v", maybeDelivered(), err)
			}
		})
	}
}
