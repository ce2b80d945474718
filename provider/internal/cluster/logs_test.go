package cluster

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/config"
)

func logClientFor(t *testing.T, handler http.HandlerFunc) (*Remote, LogClient) {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	remote, err := RemoteAt("east", config.Remote{QPS: 1}, &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		t.Fatal(err)
	}
	client, err := remote.NewLogClient(func(next http.RoundTripper, _ string) http.RoundTripper { return next })
	if err != nil {
		t.Fatal(err)
	}
	return remote, client
}

func TestReconnectLeavesALogOpen(t *testing.T) {
	more := make(chan struct{})
	remote, client := logClientFor(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		select {
		case <-more:
			_, _ = io.WriteString(w, "line\n")
		case <-r.Context().Done():
		}
	})
	log, err := client.Log(t.Context(), types.NamespacedName{Namespace: "jobs", Name: "a"}, &corev1.PodLogOptions{Follow: true})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	remote.Reconnect()
	close(more)
	if got, err := io.ReadAll(log); string(got) != "line\n" || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestOnlyAnAPIServersOwnWordSaysThatAPodHasGone(t *testing.T) {
	_, client := logClientFor(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/behind-a-proxy") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404}`)
	})
	for name, wantsError := range map[string]bool{"gone": false, "behind-a-proxy": true} {
		if pod, err := client.Pod(t.Context(), types.NamespacedName{Namespace: "jobs", Name: name}); pod != nil || (err != nil) != wantsError {
			t.Errorf("%s: got %v and %v", name, pod, err)
		}
	}
}
