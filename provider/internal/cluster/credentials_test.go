package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestABrokenTokenFileLeavesTheLastGoodTokenInForce(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer good" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("token", "good\n")
	write("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: u, user: {tokenFile: token}}]}`, server.URL))
	remote, err := NewRemote("east", config.Remote{Kubeconfig: filepath.Join(dir, "kubeconfig"), Namespace: "jobs", QPS: 10})
	if err != nil {
		t.Fatal(err)
	}

	write("token", "broken")
	if changed, err := remote.Reload(t.Context(), func(context.Context, *Remote) error { return nil }); changed || err == nil {
		t.Errorf("a broken token was taken up: %v, %v", changed, err)
	}
	if err := remote.Probe(t.Context()); err != nil {
		t.Errorf("the last good token is not in force: %v", err)
	}
}
