package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/provider/config"
)

// remoteWithPlugin returns a Remote whose exec plugin is a shell script. Its $0 is a file that goes when the test ends.
func remoteWithPlugin(t *testing.T, script string) *Remote {
	t.Helper()
	server := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(file, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}],
  users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: sh, args: [-c, %q, %q]}}}]}`,
		server.URL, script, file), 0o600); err != nil {
		t.Fatal(err)
	}
	remote, err := NewRemote("east", config.Remote{Kubeconfig: file, Namespace: "jobs", QPS: 10})
	if err != nil {
		t.Fatal(err)
	}
	return remote
}

func TestAnExecPluginThatHangsFailsTheProbeInTime(t *testing.T) {
	remote := remoteWithPlugin(t, `exec 2>&-; while [ -e "$0" ]; do sleep 0.1; done`)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	probed := make(chan error, 1)
	go func() { probed <- remote.Probe(ctx) }()
	select {
	case err := <-probed:
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the probe ended with %v", err)
		}
	case <-time.After(10 * time.Second):
		t.Error("the probe outlasts its deadline")
	}
}

func TestAnExecPluginsMalformedOutputIsNotQuoted(t *testing.T) {
	err := remoteWithPlugin(t, `echo 'status: {{token: s3cret}}'`).Probe(t.Context())
	if err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "ExecCredential") {
		t.Errorf("the probe ended with %v", err)
	}
}
