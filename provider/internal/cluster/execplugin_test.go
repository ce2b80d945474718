package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"

	"github.com/farnode/farnode/provider/config"
)

// remoteWithPlugin returns a Remote whose exec plugin is a shell script. Its $0 is a file that goes when the test ends.
func remoteWithPlugin(t *testing.T, script string) *Remote {
	t.Helper()
	// It accepts the token good, and any client certificate.
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer good" && len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Cleanup(EndPlugins)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(file, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}],
  users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, provideClusterInfo: true,
    env: [{name: GIVEN, value: good}], command: sh, args: [-c, %q, %q]}}}]}`,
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
		if !errors.Is(err, context.DeadlineExceeded) || !IsPluginError(err) {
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

// printing is the part of a script that prints an ExecCredential with the fields of a status.
func printing(status string) string {
	return `echo "{apiVersion: client.authentication.k8s.io/v1, kind: ExecCredential, status: {` + status + `}}"`
}

func TestAnExecPluginThatHangsIsEndedWithItsChildAndRunAgain(t *testing.T) {
	for _, onTerminal := range []bool{false, true} {
		if _, err := exec.LookPath("pgrep"); onTerminal && err != nil {
			continue
		}
		// The child holds a pipe open, whose reader sees its end even if nobody reaps it.
		remote := remoteWithPlugin(t, `[ -p "$0.pipe" ] && { sleep 600 >"$0.pipe" & wait; }; `+printing("token: good"))
		plugin, pipe := remote.current.Load().plugin, remote.config.Kubeconfig+".pipe"
		plugin.command.timeout, plugin.command.onTerminal = 3*time.Second, onTerminal
		if err := exec.Command("mkfifo", pipe).Run(); err != nil {
			t.Fatal(err)
		}
		childEnded := make(chan struct{})
		go func() { _, _ = os.ReadFile(pipe); close(childEnded) }()
		ctx, delivered := TrackDelivery(t.Context())
		if err := remote.Probe(ctx); !IsPluginError(err) || !strings.Contains(err.Error(), `"sh" did not finish within 3s`) || delivered() {
			t.Errorf("the probe ended with %v, and counts as delivered: %t", err, delivered())
		}
		select {
		case <-childEnded:
		case <-time.After(time.Minute):
			t.Fatalf("the plugin's child still runs; on a terminal: %t", onTerminal)
		}
		_ = os.Remove(pipe)
		if err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return remote.Probe(ctx) == nil, nil
		}); err != nil {
			t.Errorf("the mended plugin is not used: %v", err)
		}
	}
}

func TestALoginOnATerminalMayOutlastTheTimeoutOfARequest(t *testing.T) {
	remote := remoteWithPlugin(t, `sleep 3; `+printing("token: good"))
	remote.plugin.command.onTerminal, remote.plugin.command.timeout = true, loginTimeout
	remote.SetTimeout(2 * time.Second)
	// On a busy machine the request itself may time out, which is not the plugin's error.
	if err := remote.Probe(t.Context()); IsPluginError(err) || !remote.plugin.currentRun().isDone() {
		t.Errorf("the probe has not waited for the login: %v", err)
	}
}

func TestWhatAnExecPluginIssuesIsUsedUntilItExpiresOrIsRefused(t *testing.T) {
	cert, key, err := certutil.GenerateSelfSignedCertKey("farnode", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, _ := json.Marshal(map[string]string{"clientCertificateData": string(cert), "clientKeyData": string(key)})
	for name, c := range map[string]struct {
		script, wantErr string
		// wantRuns is for three probes. It is not checked if it is 0.
		wantRuns int
	}{
		"a token from its env":            {printing("token: $GIVEN"), "", 1},
		"a token that is refused":         {printing("token: bad"), "provide credentials", 3},
		"expired, by this machine only":   {printing("token: good, expirationTimestamp: '2001-01-01T00:00:00Z'"), "", 1},
		"a certificate":                   {`printf %s '{"apiVersion": "client.authentication.k8s.io/v1", "status": ` + string(pair) + `}'`, "", 1},
		"it is told of the cluster":       {`case $KUBERNETES_EXEC_INFO in *'"server":"https://127'*) ` + printing("token: good") + `;; esac`, "", 1},
		"it leaves an agent running":      {`sleep 3 2>&- & ` + printing("token: good"), "", 1},
		"a certificate without its key":   {printing("clientCertificateData: s3cret"), "neither a token alone", 0},
		"another version of the protocol": {`echo '{apiVersion: v2, status: {token: s3cret}}'`, "ExecCredential", 0},
		"a failure":                       {"echo s3cret; exit 3", `"sh" failed: exit status 3`, 0},
	} {
		remote := remoteWithPlugin(t, `echo >>"$0.runs"; `+c.script)
		for range 3 {
			err := remote.Probe(t.Context())
			if got := fmt.Sprint(err); (err == nil) != (c.wantErr == "") || !strings.Contains(got, c.wantErr) || strings.Contains(got, "s3cret") {
				t.Errorf("%s: the probe ended with %v", name, err)
			}
		}
		if runs, _ := os.ReadFile(remote.config.Kubeconfig + ".runs"); c.wantRuns > 0 && len(runs) != c.wantRuns {
			t.Errorf("%s: the plugin ran %d times, want %d", name, len(runs), c.wantRuns)
		}
	}
}
