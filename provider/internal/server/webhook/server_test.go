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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/farnode/farnode/provider/internal/server/serving"
)

// host stores one configuration, with a default filled in as an API server would.
type host struct {
	mu      sync.Mutex
	stored  *registrationv1.MutatingWebhookConfiguration
	writes  int
	hasNode bool
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.URL.Path == "/api/v1/nodes/east" && h.hasNode:
		_, _ = io.WriteString(w, `{"metadata":{"name":"east","uid":"n1"}}`)
	case r.Method != http.MethodGet:
		h.writes++
		h.stored = &registrationv1.MutatingWebhookConfiguration{}
		_ = json.NewDecoder(r.Body).Decode(h.stored)
		h.stored.Webhooks[0].MatchPolicy = new(registrationv1.Equivalent)
		_ = json.NewEncoder(w).Encode(h.stored)
	case strings.HasSuffix(r.URL.Path, "/farnode-east") && h.stored != nil:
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
		NodeName: "east", Address: "127.0.0.1", Mutate: mark, Log: quiet(),
		Host:  kubernetes.NewForConfigOrDie(client),
		Hooks: []Hook{{Name: "pods", Resources: []schema.GroupVersionResource{{Version: "v1", Resource: "pods"}}}},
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
	config := h.stored.Webhooks[0].ClientConfig
	h.mu.Unlock()
	roots := must(certutil.NewPoolFromBytes(config.CABundle))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, *config.URL, strings.NewReader(reviewOf("CREATE", "team"))))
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
	r := &registrar{options: testOptions(t, h), certificates: must(serving.NewRotation("127.0.0.1"))}
	for i, step := range []struct {
		name   string
		change func()
	}{
		{"missing", func() {}},
		{"edited", func() { h.stored.Webhooks[0].Rules = nil }},
		{"deleted", func() { h.stored = nil }},
		{"the node appears", func() { h.hasNode = true }},
		{"a new CA", func() { check(t, r.certificates.Renew(time.Now().AddDate(0, 7, 0))) }},
	} {
		step.change()
		check(t, r.reconcile(t.Context()))
		check(t, r.reconcile(t.Context()))
		if h.writes != i+1 || len(h.stored.Webhooks[0].Rules) != 1 || h.hasNode != (len(h.stored.OwnerReferences) == 1) {
			t.Fatalf("%s: %d writes left %v", step.name, h.writes, h.stored)
		}
		if delay := resyncDelay(r.stored); (delay == resyncInterval) != h.hasNode {
			t.Errorf("%s: the next resync is in %s", step.name, delay)
		}
	}
}

func TestHooksFailOpenAndSpareKubeSystem(t *testing.T) {
	teams := &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}
	got := webhooks(Options{
		Address: "::1", Port: 9443,
		Hooks: []Hook{{Name: "open"}, {Name: "closed", FailClosed: true, Namespaces: teams}},
	}, nil)
	for i, want := range []string{
		"Ignore kubernetes.io/metadata.name notin (kube-system)",
		"Fail kubernetes.io/metadata.name notin (kube-system),team=a",
	} {
		if got := string(*got[i].FailurePolicy) + " " + metav1.FormatLabelSelector(got[i].NamespaceSelector); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if client := got[0].ClientConfig; *client.URL != "https://[::1]:9443/mutate" || len(teams.MatchExpressions) > 0 {
		t.Errorf("got %v, and the caller's selector is now %v", client, teams)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Options){
		`address ""`:   func(o *Options) { o.Address = "" },
		"port -1":      func(o *Options) { o.Port = -1 },
		"two hooks":    func(o *Options) { o.Hooks = append(o.Hooks, o.Hooks[0]) },
		"DNS label":    func(o *Options) { o.Hooks[0].Name = "Pods" },
		"no resources": func(o *Options) { o.Hooks[0].Resources = nil },
		"object selector": func(o *Options) {
			o.Hooks[0].Objects = &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}}
		},
	} {
		o := testOptions(t, &host{})
		spoil(&o)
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
