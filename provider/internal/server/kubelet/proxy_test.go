package kubelet

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyKnownParametersReachTheRemote(t *testing.T) {
	seen := make(chan string, 1)
	f := serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.URL.RequestURI() })
	for path, want := range map[string]string{
		"/containerLogs/team/web/c?tailLines=0&follow=true&previous=true&timestamps=true&limitBytes=9&sinceSeconds=5": "log?container=c&follow=true&limitBytes=9&previous=true&sinceSeconds=5&tailLines=0&timestamps=true",
		"/containerLogs/team/web/c?sinceTime=2026-01-02T03:04:05%2B01:00&container=d&insecureSkipTLSVerifyBackend=1":  "log?container=c&sinceTime=2026-01-02T03%3A04%3A05%2B01%3A00",
		"/containerLogs/team/web/c%26follow=true":                                "log?container=c%26follow%3Dtrue",
		"/exec/team/web/c?command=sh&command=&command=a%26b&input=1&tty=1&x=1":   "exec?command=sh&command=&command=a%26b&container=c&stdin=true&tty=true",
		"/attach/team/web/c?output=1&error=1&input=0&command=sh&container=other": "attach?container=c&stderr=true&stdout=true",
		"/portForward/team/web?port=80&port=443":                                 "portforward?ports=80%2C443",
		"/portForward/team/web":                                                  "portforward",
	} {
		f.call("GET", path, upgrading("admin", "SPDY/3.1"))
		if got, want := <-seen, "/api/v1/namespaces/shared/pods/web-x1/"+want; got != want {
			t.Errorf("%s:\n got %s\nwant %s", path, got, want)
		}
	}
}

func TestOnlyKnownHeadersCross(t *testing.T) {
	seen := make(chan http.Header, 1)
	f := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header
		w.Header().Set("Set-Cookie", "a=b")
		w.Header().Set("Content-Type", "text/html")
	})
	header := upgrading("admin", "websocket")
	header.Set("Impersonate-User", "root")
	header.Set("Cookie", "a=b")
	header.Set("Sec-WebSocket-Protocol", "base64url.bearer.authorization.k8s.io.YWRtaW4, v5.channel.k8s.io")
	header["X-Stream-Protocol-Version"] = []string{"v4", "v3"}

	f.call("GET", "/exec/team/web/c", header)
	if diff := cmp.Diff(http.Header{
		"Authorization": {"Bearer farnode"}, "Accept-Encoding": {"gzip"}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"},
		"Sec-Websocket-Protocol": {"v5.channel.k8s.io"}, "X-Stream-Protocol-Version": {"v4", "v3"},
	}, <-seen); diff != "" {
		t.Error(diff)
	}

	response := f.open("GET", "/containerLogs/team/web/c", header)
	check(t, response.Body.Close())
	if diff := cmp.Diff(http.Header{"Authorization": {"Bearer farnode"}, "Accept-Encoding": {"gzip"}}, <-seen); diff != "" {
		t.Error(diff)
	}
	if response.Header.Get("Set-Cookie") != "" || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		t.Errorf("the caller got %v", response.Header)
	}
}

func TestFollowedLogsArriveAtOnceAndEndWithTheCaller(t *testing.T) {
	ended := make(chan struct{})
	f := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "one\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		close(ended)
	})
	response := f.open("GET", "/containerLogs/team/web/c?follow=true", as("admin"))
	if line := must(bufio.NewReader(response.Body).ReadString('\n')); line != "one\n" {
		t.Errorf("got %q", line)
	}
	check(t, response.Body.Close())
	<-ended
}

func TestErrorsReadAsOnARealNode(t *testing.T) {
	status := func(message string) string { return fmt.Sprintf(`{"kind":"Status","message":%q}`, message) }
	const logs, exec = "/containerLogs/team/web/c", "/exec/team/web/c"
	for name, c := range map[string]struct {
		path         string
		remote, want httpError
	}{
		"waiting":     {logs, httpError{400, status(`container "c" in pod "web-x1" is waiting`)}, httpError{400, `container "c" in pod "web" is waiting`}},
		"internal":    {logs, httpError{500, status("Internal error occurred: disk")}, httpError{500, "disk"}},
		"forbidden":   {logs, httpError{403, status("no")}, httpError{500, "the remote cluster refuses farnode's request: no"}},
		"redirect":    {logs, httpError{302, "x"}, httpError{500, "the remote cluster answered with status 302"}},
		"escape":      {logs, httpError{502, "a\x1b[2Jb\n"}, httpError{500, "a [2Jb"}},
		"endless":     {logs, httpError{500, strings.Repeat("x", 1<<20)}, httpError{500, strings.Repeat("x", maxErrorBytes)}},
		"unscheduled": {logs, httpError{204, ""}, httpError{200, ""}},
		"too many":    {logs, httpError{429, status("later")}, httpError{500, "later"}},
		"plain":       {exec, httpError{404, "container not found"}, httpError{404, "container not found"}},
		"no upgrade":  {exec, httpError{200, "hello"}, httpError{500, "the remote cluster answered with status 200"}},
		"unknown pod": {path: "/containerLogs/team/gone/c", want: httpError{400, `pods "gone" not found`}},
		"outage":      {path: "/containerLogs/team/offline/c", want: httpError{500, "the remote is unreachable"}},
		"exec outage": {path: "/exec/team/offline/c", want: httpError{503, "the remote is unreachable"}},
		"odd name":    {path: "/exec/team/odd/c", want: httpError{500, `"../secrets" is not a name on the remote`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t, func(w http.ResponseWriter, _ *http.Request) { writeText(w, c.remote.code, c.remote.message) })
			if code, body := f.call("GET", c.path, upgrading("admin", "SPDY/3.1")); (httpError{code, body}) != c.want {
				t.Errorf("got %d %.100q, want %d %.100q", code, body, c.want.code, c.want.message)
			}
		})
	}
}

func TestASilentRemoteIsAnError(t *testing.T) {
	o := newFixture(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }).options
	p := &proxy{remote: o.Remote, pods: o.Pods, log: o.Log, answerTimeout: 50 * time.Millisecond}
	request, response := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil), httptest.NewRecorder()
	request.SetPathValue("namespace", "team")
	request.SetPathValue("pod", "web")
	p.containerLogs(response, request)
	if got := response.Body.String(); got != "cannot reach the remote cluster: no answer within 50ms" {
		t.Errorf("got %q", got)
	}
}

// echo upgrades to SPDY and returns what it is sent.
func echo(open *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		connection, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = connection.Close() }()
		_, _ = io.WriteString(connection, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"+
			"X-Stream-Protocol-Version: v4\r\n\r\n")
		_, _ = io.Copy(connection, connection)
	}
}

func (f *fixture) stream() io.ReadWriteCloser {
	f.t.Helper()
	response := f.open("POST", "/portForward/team/web", upgrading("admin", "SPDY/3.1")) //nolint:bodyclose // The caller does.
	if response.StatusCode != http.StatusSwitchingProtocols || response.Header.Get("X-Stream-Protocol-Version") != "v4" {
		f.t.Fatalf("got %s %v", response.Status, response.Header)
	}
	stream := response.Body.(io.ReadWriteCloser)
	must(io.WriteString(stream, "ping\n"))
	if line := must(bufio.NewReader(stream).ReadString('\n')); line != "ping\n" {
		f.t.Fatalf("got %q", line)
	}
	return stream
}

func TestStreamsLeaveNoConnectionOrGoroutine(t *testing.T) {
	var open atomic.Int32
	f := serve(t, echo(&open))
	check(t, f.stream().Close())
	before := runtime.NumGoroutine()
	for range 100 {
		check(t, f.stream().Close())
	}
	f.call("GET", "/portForward/team/web", upgrading("admin", "websocket")) // The remote picks another protocol.
	eventually(t, "streams to end", func() bool { return open.Load() == 0 && runtime.NumGoroutine() <= before+5 })
}

func TestStoppingEndsStreams(t *testing.T) {
	var open atomic.Int32
	f := serve(t, echo(&open))
	stream := f.stream()
	defer func() { _ = stream.Close() }()
	f.stop()
	eventually(t, "the stream to end", func() bool { return open.Load() == 0 })
}
