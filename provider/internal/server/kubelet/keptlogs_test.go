package kubelet

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	logtypes "github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/logs/keep"
)

// keptLogs returns a store that has the whole log of container c for each of these pods.
func keptLogs(t *testing.T, pods ...types.UID) *keep.Store {
	store := must(keep.New(keep.Options{Dir: t.TempDir(), Node: "east", PerContainer: 1 << 20, Total: 1 << 20}))
	go store.Lead(t.Context(), func() error { return nil })
	eventually(t, "the store", store.Ready)
	for _, pod := range pods {
		check(t, store.Write(t.Context(), logtypes.Batch{
			Run: logtypes.Run{Pod: pod, Container: "c"}, End: true,
			Lines: []logtypes.Line{{Time: time.Unix(1, 0).UTC(), Text: []byte("kept\n")}, {Time: time.Unix(2, 0).UTC(), Text: []byte("too\n")}},
		}))
	}
	return store
}

func TestAKeptLogAnswersOnlyWhereTheRemoteDoesNot(t *testing.T) {
	const dropped = "unable to retrieve container logs for containerd://1"
	kept, gone := httpError{200, "kept\ntoo\n"}, httpError{404, "gone"}
	for name, c := range map[string]struct {
		path, user   string
		remote, want httpError
	}{
		"the remote has it":       {"web/c", "reader", httpError{200, "live\n"}, httpError{200, "live\n"}},
		"it is empty there":       {"web/c", "reader", httpError{200, ""}, httpError{200, ""}},
		"it begins like an error": {"web/c", "reader", httpError{200, dropped + "\n"}, httpError{200, dropped + "\n"}},
		"the kubelet refuses":     {"web/c", "reader", httpError{400, "is terminated"}, kept},
		"the node is down":        {"web/c", "reader", httpError{500, "dial tcp"}, kept},
		"the runtime dropped it":  {"web/c", "reader", httpError{200, dropped}, kept},
		"dropped, and not kept":   {"web/d", "reader", httpError{200, dropped}, httpError{200, dropped}},
		"no remote pod":           {"gone/c?follow=true", "reader", gone, kept},
		"an outage":               {"offline/c", "reader", gone, kept},
		"another pod":             {"other/c", "reader", gone, httpError{400, `pods "other" not found`}},
		"a path as the container": {"gone/..%2Fc", "reader", gone, httpError{400, `pods "gone" not found`}},
		"options":                 {"gone/c?tailLines=1&timestamps=true&limitBytes=33", "reader", gone, httpError{200, "1970-01-01T00:00:02.000000000Z to"}},
		"since":                   {"gone/c?sinceTime=1970-01-01T00:00:02Z", "reader", gone, httpError{200, "too\n"}},
		"no previous run":         {"gone/c?previous=true", "reader", gone, httpError{400, `previous terminated container "c" in pod "gone" not found`}},
		"one stream":              {"gone/c?stream=Stderr", "reader", gone, httpError{400, `pods "gone" not found`}},
		"a bad option":            {"gone/c?tailLines=-1", "reader", gone, httpError{400, `tailLines: "-1" is not a whole number of at least 0`}},
		"no identity":             {"gone/c", "stranger", gone, httpError{401, "Unauthorized"}},
		"no right": {"gone/c", "scraper", gone,
			httpError{403, "Forbidden (user=scraper, verb=get, resource=nodes, subresource(s)=[proxy])"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, func(w http.ResponseWriter, _ *http.Request) { writeText(w, c.remote.code, c.remote.message) })
			f.options.KeptLogs = keptLogs(t, "web", "gone", "offline")
			f.start(nil)
			f.awaitNotice("")
			if code, body := f.call("GET", "/containerLogs/team/"+c.path, as(c.user)); (httpError{code, body}) != c.want {
				t.Errorf("got %d %q, want %d %q", code, body, c.want.code, c.want.message)
			}
		})
	}
}

func TestAKeptLogDoesNotWaitLongForASilentRemote(t *testing.T) {
	o := newFixture(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }).options
	p := &proxy{
		remote: o.Remote, pods: o.Pods, kept: keptLogs(t, "web", "silent"), log: o.Log,
		answerTimeout: time.Hour, keptAnswerTimeout: 50 * time.Millisecond,
	}
	for _, pod := range []string{"web", "silent"} {
		request, response := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil), httptest.NewRecorder()
		request.SetPathValue("namespace", "team")
		request.SetPathValue("pod", pod)
		request.SetPathValue("container", "c")
		p.containerLogs(response, request)
		if got := response.Body.String(); got != "kept\ntoo\n" {
			t.Errorf("%s: got %q", pod, got)
		}
	}
}

func TestOnlyAKubeletsErrorIsHeldBack(t *testing.T) {
	for text, want := range map[string]bool{
		`failed to try resolving symlinks in path "/var/log/pods/x/0.log": no such file`: true,
		"unable to retrieve container logs for containerd://1":                           true,
		"unable to retrieve container logs for " + strings.Repeat("x", 1<<16):            false,
		"unable to retrieve container logs for you\nand me":                              false,
		"unable": false,
		"":       false,
	} {
		body := &logBody{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(text)))}
		got := string(must(io.ReadAll(body)))
		if body.dropped != nil {
			got += body.dropped.Error()
		}
		if (body.dropped != nil) != want || got != text {
			t.Errorf("%.80q: got %.80q, dropped: %v", text, got, body.dropped)
		}
	}

	source, remote := io.Pipe()
	go func() { _, _ = io.WriteString(remote, "unable to retrieve container logs for now\n") }()
	must(bufio.NewReader(&logBody{ReadCloser: source}).ReadString('\n')) // It would hang if a whole line were held back.
}
