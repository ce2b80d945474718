package bridge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// listenForMonitoring binds the metrics address, and returns the function that serves it.
func (b *bridge) listenForMonitoring(ctx context.Context) (func(context.Context) error, error) {
	if b.config.MetricsAddress == "" {
		return func(context.Context) error { return nil }, nil
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", b.config.MetricsAddress)
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(b.metrics(), promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !b.ready() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: requestTimeout}
	return func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = server.Close() })
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}, nil
}

// ready is true for a standby, and does not depend on the remote: an outage there must not hold up a rollout.
func (b *bridge) ready() bool {
	if t := b.term.Load(); t != nil {
		return t.node.Registered() && (t.webhook == nil || t.webhook.Ready())
	}
	return b.standingBy.Load()
}

func (b *bridge) metrics() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	flag := func(name, help string, holds func(*term) bool) {
		options := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"cluster": b.config.NodeName}}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 {
			if t := b.term.Load(); t != nil && holds(t) {
				return 1
			}
			return 0
		}))
	}
	flag("farnode_leader", "1 if this replica serves the node.", func(*term) bool { return true })
	flag("farnode_remote_reachable", "1 if this replica serves the node and can reach the remote.", func(t *term) bool { return t.node.Health.Problem() == nil })
	prometheus.WrapRegistererWith(prometheus.Labels{"cluster": b.config.NodeName}, registry).MustRegister(
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "farnode"}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "farnode_goroutines", Help: "The number of goroutines."},
			func() float64 { return float64(runtime.NumGoroutine()) }))
	return registry
}
