package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func writeKubeconfig(t *testing.T, cluster, user string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "kubeconfig")
	text := `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, ` + cluster + `}}], users: [{name: u, user: {` + user + `}}]}`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestNoMistakeInAKubeconfigQuotesACredential(t *testing.T) {
	const server = `server: "https://remote.example", `
	for _, c := range []struct{ cluster, user, want string }{
		{server + `proxy-url: "ftp://me:hunter2@proxy.example"`, "", "proxy-url"},
		{server + `proxy-url: "http://me:hunter2%@proxy.example"`, "", "proxy-url"},
		{server + `proxy-url: "hunter2:x@proxy.example"`, "", "proxy-url"},
		{server + `proxy-url: "http://me:1/hunter2@proxy.example"`, "", "proxy-url"},
		{`server: "https://me:hunter2%@remote.example"`, "", "its server is not a URL"},
		{`server: "https://me:1/hunter2@remote.example"`, "", "its server is not a URL"},
		{server, "client-certificate-data: YQ==, client-key: hunter2", "its client-key must be the path of a file"},
		{server, "tokenFile: hunter2", "its tokenFile must be the path of a file"},
	} {
		file := writeKubeconfig(t, c.cluster, c.user)
		t.Setenv("KUBECONFIG", file)
		t.Setenv("KUBERNETES_SERVICE_HOST", "")
		_, remoteErr := NewRemote("east", config.Remote{Kubeconfig: file})
		_, hostErr := NewHost(config.Host{})
		for _, err := range []error{remoteErr, hostErr} {
			if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("%s %s: got %s, want %q and no credential", c.cluster, c.user, got, c.want)
			}
		}
	}
}

func TestAPasswordInTheServersURLIsSentButNotQuoted(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "hunter2:hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	file := writeKubeconfig(t, fmt.Sprintf("server: %q", strings.Replace(server.URL, "//", "//hunter2:hunter2@", 1)), "token: unused")
	remote, err := NewRemote("east", config.Remote{Kubeconfig: file, Namespace: "jobs", QPS: 10})
	if err != nil {
		t.Fatal(err)
	}
	if err := remote.Probe(t.Context()); err != nil {
		t.Errorf("the password is not sent: %v", err)
	}
	server.Close()
	if err := remote.Probe(t.Context()); err == nil || strings.Contains(fmt.Sprint(err, remote.URL()), "hunter2") {
		t.Errorf("got %v from %s, want an error and no credential", err, remote.URL())
	}
}
