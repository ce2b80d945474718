package cluster

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

func TestACustomWatchSeesWhatTheDynamicClientSees(t *testing.T) {
	const job = `"object": {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "a"},
		"spec": {"whole": 9007199254740993, "part": 0.5}}}`
	gvr := schema.GroupVersionResource{Group: "ray.io", Version: "v1", Resource: "rayjobs"}
	for name, c := range map[string]struct {
		namespace, body string
		code, events    int
	}{
		"events":      {"team", `{"type": "ADDED", ` + job + "\n" + `{"type": "DELETED", ` + job, http.StatusOK, 2},
		"cut short":   {"", `{"type": "ADDED", ` + job + `{"type": "MODI`, http.StatusOK, 1},
		"expired":     {"", `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "reason": "Expired", "code": 410}}`, http.StatusOK, 1},
		"no event":    {"", `{"message": "log in first"}`, http.StatusOK, 1},
		"too large":   {"", `{"type": "ADDED", "pad": "` + strings.Repeat("x", 2*maxEvent) + `", ` + job, http.StatusOK, 1},
		"no such CRD": {"", "404 page not found", http.StatusNotFound, 0},
	} {
		t.Run(name, func(t *testing.T) {
			asked := make(chan string, 1)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked <- r.URL.String()
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(c.code)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			address := &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), Path: "/prefix"}
			clients, err := newClients(address, server.Client().Transport, 10)
			if err != nil {
				t.Fatal(err)
			}
			type seen struct {
				URL    string
				Reason metav1.StatusReason
				Events []watch.Event
			}
			read := func(stream watch.Interface, err error) seen {
				s := seen{URL: <-asked, Reason: apierrors.ReasonForError(err)}
				if err != nil {
					return s
				}
				for event := range stream.ResultChan() {
					if event.Type == watch.Error {
						event.Object = &metav1.Status{Reason: apierrors.ReasonForError(apierrors.FromObject(event.Object))}
					}
					s.Events = append(s.Events, event)
				}
				return s
			}
			options := metav1.ListOptions{LabelSelector: "a=b", ResourceVersion: "7", AllowWatchBookmarks: true, TimeoutSeconds: new(int64(15))}
			want := read(clients.Dynamic.Resource(gvr).Namespace(c.namespace).Watch(t.Context(), options))
			got := read(clients.watchCustom(t.Context(), gvr, c.namespace, options))
			if diff := cmp.Diff(want, got); diff != "" || len(got.Events) != c.events {
				t.Errorf("%d events, want %d\n%s", len(got.Events), c.events, diff)
			}
		})
	}
}
