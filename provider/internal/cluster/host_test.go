package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/config"
)

func TestEveryClientOfTheHostFollowsAKubeconfigThatIsAccepted(t *testing.T) {
	seen := make(chan string, 10)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	leadTo := func(name string) {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if filepath.Base(r.URL.Path) != "selfsubjectreviews" {
				seen <- fmt.Sprint(name, r.URL.Path, r.Header["Authorization"])
			}
			w.WriteHeader(http.StatusForbidden)
		}))
		t.Cleanup(server.Close)
		if err := os.WriteFile(file, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: %s}}],
  clusters: [{name: c, cluster: {server: "%s/%[1]s", insecure-skip-tls-verify: true}}]}`, name, server.URL), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	leadTo("old")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", file+".absent"+string(filepath.ListSeparator)+file)
	host, err := NewHost(config.Host{QPS: 10})
	if err != nil {
		t.Fatal(err)
	}
	proxied, err := host.Proxied()
	if err != nil {
		t.Fatal(err)
	}
	checkAllUse := func(name string) {
		t.Helper()
		// Each is refused, and only the server's view matters.
		_, _ = host.Version(t.Context())
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "n"}, Spec: corev1.PodSpec{ServiceAccountName: "a"}}
		_, _ = proxied.RequestToken(t.Context(), pod, 0)
		if response, err := (&http.Client{Transport: proxied.Transport}).Get(proxied.URL.String() + "/api"); err == nil {
			_ = response.Body.Close()
		}
		for _, want := range []string{"/version[Bearer " + name + "]", "/api/v1/namespaces/n/serviceaccounts/a/token[Bearer " + name + "]", "/api[]"} {
			if got := <-seen; got != name+"/"+name+want {
				t.Errorf("the host saw %s, want %s", got, want)
			}
		}
	}

	leadTo("new")
	if changed, err := host.Reload(t.Context(), func(context.Context, *Host) error { return errors.ErrUnsupported }); changed || err == nil {
		t.Errorf("a kubeconfig that was not accepted is taken up: %v, %v", changed, err)
	}
	checkAllUse("old")
	if changed, err := host.Reload(t.Context(), func(context.Context, *Host) error { return nil }); !changed || err != nil {
		t.Fatalf("the new kubeconfig is not taken up: %v, %v", changed, err)
	}
	checkAllUse("new")
}

func TestThePoliciesNameNoAccountThatOnlyATokenClaims(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "status": {"userInfo": {"username": "guest:farnode"}}}`)
	}))
	t.Cleanup(server.Close)
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub": "system:serviceaccount:elsewhere:farnode"}`)) + ".e30"
	host, err := HostAt(&rest.Config{Host: server.URL, BearerToken: token}, 10)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = host.Version(t.Context()) // It only sends the token.
	installation, err := host.Installation(t.Context(), "east")
	if got := installation.MayCEL("update", "policies", "p"); err != nil || got != "true" {
		t.Errorf("the policies hold if %s: %v", got, err)
	}
}
