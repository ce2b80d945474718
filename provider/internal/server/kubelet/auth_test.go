package kubelet

import (
	"net/http"
	"os"
	"testing"
	"time"
)

func TestEachPathNeedsTheKubeletsPermission(t *testing.T) {
	f := serve(t, func(http.ResponseWriter, *http.Request) {})
	// A stream that is allowed gets as far as 400, for want of an upgrade.
	for _, c := range []struct {
		user, method, path string
		want               int
	}{
		{"", "GET", "/healthz", 401},
		{"", "GET", "/containerLogs/team/web/c", 401},
		{"", "GET", "/unknown", 401},
		{"stranger", "GET", "/pods", 401},
		{"admin", "GET", "/unknown", 404},
		{"reader", "GET", "/containerLogs/team/web/c", 200},
		{"reader", "GET", "/pods", 200},
		{"reader", "GET", "/pods/", 200},
		{"reader", "GET", "/healthz", 200},
		{"reader", "GET", "/exec/team/web/c", 403},
		{"reader", "GET", "/attach/team/web/c", 403},
		{"reader", "GET", "/portForward/team/web", 403},
		{"reader", "POST", "/exec/team/web/c", 403},
		{"reader", "GET", "/stats/summary", 403},
		{"admin", "GET", "/exec/team/web/c", 400},
		{"admin", "POST", "/portForward/team/web", 400},
		{"admin", "GET", "/stats/summary", 200},
		{"scraper", "GET", "/metrics/resource", 200},
		{"", "GET", "/metrics", 401},
		{"", "GET", "/configz", 401},
		{"reader", "GET", "/metrics", 403},
		{"reader", "GET", "/metrics/cadvisor", 403},
		{"reader", "GET", "/metrics/probes", 403},
		{"reader", "GET", "/metrics/slis", 403},
		{"scraper", "GET", "/runningpods/", 403},
		{"scraper", "GET", "/containerLogs/team/web/c", 403},
		{"prober", "GET", "/healthz", 200},
		{"prober", "GET", "/pods", 403},
	} {
		header := http.Header{}
		if c.user != "" {
			header = as(c.user)
		}
		if code, body := f.call(c.method, c.path, header); code != c.want {
			t.Errorf("%s %s as %q: got %d %q, want %d", c.method, c.path, c.user, code, body, c.want)
		}
	}
}

func TestClientCertificatesFollowTheCA(t *testing.T) {
	f, other := serve(t, nil), newAuthority(t)
	status := func(ca authority) int {
		code, _ := f.call("GET", "/pods", http.Header{}, ca.client("admin"))
		return code
	}
	if ours, theirs := status(f.ca), status(other); ours != 200 || theirs != 401 {
		t.Fatalf("got %d for the CA's client and %d for another's", ours, theirs)
	}
	check(t, os.WriteFile(f.options.ClientCAFile, other.pem(), 0o600))
	eventually(t, "the CAs to swap", func() bool { return status(other) == 200 && status(f.ca) == 401 })
}

func TestAnUnreadableClientCAIsNoticedAndTokensStillWork(t *testing.T) {
	f := newFixture(t, nil)
	f.options.ClientCAFile = ""
	f.start(func(s *Server) { s.clientCA.timeout = time.Millisecond })
	f.awaitNotice("kube-system/extension-apiserver-authentication")
	if code, _ := f.call("GET", "/pods", http.Header{}, f.ca.client("admin")); code != 401 {
		t.Errorf("a certificate got %d", code)
	}
	if code, _ := f.call("GET", "/pods", as("admin")); code != 200 {
		t.Errorf("a token got %d", code)
	}
}
