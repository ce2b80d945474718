package webhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/placement"
)

// host stores one configuration.
type host struct {
	mu      sync.Mutex
	stored  *registrationv1.MutatingWebhookConfiguration
	writes  int
	hasRole bool
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasSuffix(r.URL.Path, "/clusterroles/farnode-east") && h.hasRole:
		_, _ = io.WriteString(w, `{"metadata":{"name":"farnode-east","uid":"r1"}}`)
	case r.Method != http.MethodGet:
		h.writes++
		h.stored = &registrationv1.MutatingWebhookConfiguration{}
		_ = json.NewDecoder(r.Body).Decode(h.stored)
		_ = json.NewEncoder(w).Encode(h.stored)
	case strings.HasSuffix(r.URL.Path, "configurations/farnode-east") && h.stored != nil:
		_ = json.NewEncoder(w).Encode(h.stored)
	default:
		http.NotFound(w, r)
	}
}

func testOptions(t *testing.T, h *host) Options {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	client := &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
	return Options{
		Installation: cluster.Installation{Client: kubernetes.NewForConfigOrDie(client), Node: "east"},
		Address:      "127.0.0.1", Policy: func() *placement.Policy { return routing(config.Pods) }, Log: quiet(),
		OutageGrace: testMutator.outageGrace, Tolerations: testMutator.tolerations,
	}
}

func TestTheRegistrationLeadsToTheServer(t *testing.T) {
	h := &host{}
	s := must(New(testOptions(t, h)))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	check(t, wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 20*time.Second, true,
		func(context.Context) (bool, error) { return s.Ready(), nil }))

	h.mu.Lock()
	entry := h.stored.Webhooks[0].ClientConfig
	h.mu.Unlock()
	roots := must(certutil.NewPoolFromBytes(entry.CABundle))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, *entry.URL, strings.NewReader(reviewOf("CREATE", "team"))))
	response := must(transport.RoundTrip(request)) //nolint:bodyclose // It is closed below.
	if body := string(must(io.ReadAll(response.Body))); !strings.Contains(body, `"patchType":"JSONPatch"`) {
		t.Errorf("got %s", body)
	}
	check(t, response.Body.Close())

	stop()
	check(t, <-done)
	if s.Ready() {
		t.Error("ready after stopping")
	}
}

func TestTheConfigurationIsWrittenOnlyWhenItIsWrong(t *testing.T) {
	h := &host{}
	s := must(New(testOptions(t, h)))
	defer s.https.Close()
	r := s.registrar
	for i, step := range []struct {
		name   string
		change func()
	}{
		{"missing", func() {}},
		{"edited", func() { h.stored.Webhooks[0].Rules = nil }},
		{"deleted", func() { h.stored = nil }},
		{"the ClusterRole appears", func() { h.hasRole = true }},
		{"a new CA", func() { check(t, r.certificates.Renew(time.Now().AddDate(0, 7, 0))) }},
		{"a replica has died", func() {
			dead := replica{address: "dead"}
			h.stored.Webhooks = dead.among(h.stored.Webhooks, dead.entries([]hook{{name: graceHookName, resource: podResource}}, nil))
			s.DropDeadReplicas()
		}},
	} {
		step.change()
		check(t, r.reconcile(t.Context()))
		check(t, r.reconcile(t.Context()))
		intact := len(h.stored.Webhooks) == 2 && routesPods(h.stored.Webhooks[0])
		if h.writes != i+1 || !intact || h.hasRole != (len(h.stored.OwnerReferences) == 1) {
			t.Fatalf("%s: %d writes left %v", step.name, h.writes, h.stored)
		}
	}
}

func TestABadAddressIsNamed(t *testing.T) {
	for want, o := range map[string]Options{`address ""`: {}, "port -1": {Address: "127.0.0.1", Port: -1}} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func quiet() logrus.FieldLogger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
