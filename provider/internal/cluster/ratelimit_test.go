package cluster

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// busyServer turns away the first request about the pod named first.
type busyServer struct {
	retryAfter string
	refused    bool
}

func (s *busyServer) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	if path.Base(request.URL.Path) == "first" && !s.refused {
		s.refused = true
		reply.Header().Set("Retry-After", s.retryAfter)
		reply.WriteHeader(http.StatusTooManyRequests)
	}
	return reply.Result(), nil
}

func TestAllWorkPausesWhenAServerAsks(t *testing.T) {
	for _, c := range []struct {
		name, method, retryAfter string
		// own and others are how long the refused request and later ones wait.
		own, others time.Duration
	}{
		{"for as long as it says", http.MethodDelete, "2", 2 * time.Second, 2 * time.Second},
		{"but not for long", http.MethodDelete, "30", 30 * time.Second, maxPause},
		{"not for a read", http.MethodGet, "2", 2 * time.Second, 0},
		{"not if it names no time", http.MethodDelete, "", 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clients, err := newClients(&url.URL{Scheme: "https", Host: "server.invalid"}, &busyServer{retryAfter: c.retryAfter}, 500)
				if err != nil {
					t.Fatal(err)
				}
				began, own := time.Now(), make(chan time.Duration)
				send := func(ctx context.Context, client kubernetes.Interface, method, name string) time.Duration {
					client.CoreV1().RESTClient().Verb(method).Namespace(metav1.NamespaceDefault).Resource("pods").Name(name).Do(ctx)
					return time.Since(began)
				}
				go func() { own <- send(t.Context(), clients.Core, c.method, "first") }()
				synctest.Wait()
				if waited := send(t.Context(), clients.Unthrottled, http.MethodPut, "lease"); waited != 0 {
					t.Errorf("an unthrottled request waited %s", waited)
				}
				if waited := send(t.Context(), clients.Core, http.MethodDelete, "second"); waited != c.others {
					t.Errorf("another request waited %s, want %s", waited, c.others)
				}
				if waited := <-own; waited != c.own {
					t.Errorf("the refused request waited %s, want %s", waited, c.own)
				}
			})
		})
	}
}
