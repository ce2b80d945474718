package bridge

import (
	"context"
	"fmt"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/metrics"
	"github.com/farnode/farnode/provider/internal/server/serving"
	"github.com/farnode/farnode/provider/internal/translate"
)

// listenForMonitoring binds the metrics address, and returns the function that serves it.
func (b *bridge) listenForMonitoring() (func(context.Context) error, error) {
	if b.config.MetricsAddress == "" {
		return func(context.Context) error { return nil }, nil
	}
	server, err := serving.Listen(serving.Options{
		Address: b.config.MetricsAddress, Handler: b.monitoringRoutes(), ReadHeaderTimeout: requestTimeout, Log: b.log,
	})
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	return func(ctx context.Context) error { return server.Run(ctx) }, nil
}

func (b *bridge) monitoringRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", b.metrics.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !b.ready() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET "+cluster.TokenDigestPath, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, b.remote.TokenDigest()) })
	mux.HandleFunc("GET "+cluster.ReplicaStatePath, b.serveReplicaState)
	if b.config.Profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

// ready is true for a standby, and does not depend on the remote: an outage there must not hold up a rollout.
func (b *bridge) ready() bool {
	if w := b.webhook.Load(); w != nil && !w.Ready() {
		return false
	}
	if t := b.term.Load(); t != nil {
		return t.node.Registered()
	}
	return b.standingBy.Load()
}

func (b *bridge) snapshot() metrics.Snapshot {
	s := metrics.Snapshot{Expiry: map[string]time.Time{"serving": b.server.CertificateExpiry(), "remote": b.remote.Expiry()}}
	t := b.term.Load()
	if t == nil {
		return s
	}
	s.Leader, s.Reachable, s.RoundTrip = true, t.health.Problem() == nil, t.health.RoundTrip()
	s.Queues, s.Workloads = map[string]int{}, map[string]map[string]int{}
	s.Waitlist = map[string]int{t.pool: t.waitlist.Length()}
	s.LogStore = b.logStoreMetrics()
	if t.relays != nil {
		s.Relays = t.relays.CountByState()
	}
	if t.volumes != nil {
		s.Volumes = t.volumes.CountByState()
	}
	for _, c := range t.controllers {
		s.Queues[c.kind] += c.Depth()
	}
	if pods := t.pods.CountByState(); pods != nil {
		pods[string(translate.StateWaiting)] += t.binder.Unbound()
		s.Workloads[kinds.PodKind] = pods
	}
	for _, r := range t.resources {
		// Of several versions of a kind, the first that the host serves is the one in use.
		if kind := r.Definition().Resource.Kind; s.Workloads[kind] == nil {
			s.Workloads[kind] = r.CountByState()
		}
	}
	return s
}
