// Package metrics defines what farnode serves at /metrics. Every series has the label cluster.
package metrics

import (
	"net"
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics holds the series of one farnode process.
type Metrics struct {
	// Forward and Mirror are latencies by kind.
	Forward, Mirror *prometheus.HistogramVec
	// Placements and HandBacks count the claims that the node has made in a pool, and those that it has given up, by kind.
	Placements, HandBacks *prometheus.CounterVec
	// FinishedCopiesDeleted counts the copies that have given way in the remote's quota.
	FinishedCopiesDeleted prometheus.Counter
	// SilentWatches counts the watches that farnode had to end itself, by side.
	SilentWatches *prometheus.CounterVec
	// Streams counts the open streams by subresource.
	Streams *prometheus.GaugeVec
	Network Network
	Logs    Logs
	HostAPI HostAPI
	Usage   *Usage
	// LogExport shows nothing until an exporter uses it.
	LogExport LogExport

	requests, errors *prometheus.CounterVec
	registry         *prometheus.Registry
}

// latencyBuckets reach from a call on one machine to a long wait for a quota.
var latencyBuckets = []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800}

// New returns the metrics of a node. read is called for each scrape.
func New(cluster string, read func() Snapshot) *Metrics {
	latency := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: latencyBuckets}, []string{"kind"})
	}
	m := &Metrics{
		Forward: latency("farnode_forward_duration_seconds", "Time from first seeing a workload to its copy being free to run."),
		Mirror:  latency("farnode_mirror_duration_seconds", "Time from seeing a copy's status change to having written it on the host."),
		Placements: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_placements_total", Help: "Workloads that the node has taken from its pool.",
		}, []string{"kind"}),
		HandBacks: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_hand_backs_total", Help: "Workloads that the node has handed back.",
		}, []string{"kind"}),
		FinishedCopiesDeleted: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "farnode_finished_copies_deleted_total", Help: "Finished copies that were deleted to free the remote's quota on count/pods.",
		}),
		SilentWatches: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_silent_watches_total", Help: "Watches that neither delivered nor ended in time, and were opened again.",
		}, []string{"side"}),
		Streams: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "farnode_open_streams", Help: "Open logs, exec, attach and port-forward streams.",
		}, []string{"stream"}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_api_requests_total", Help: "Requests to the two API servers.",
		}, []string{"side", "resource", "verb", "code"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_api_errors_total", Help: "Requests that got no answer, or 401, 403, 429 or 5xx.",
		}, []string{"side", "resource", "code"}),
		Usage:    newUsage(time.Now),
		registry: prometheus.NewRegistry(),
	}
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"cluster": cluster}, m.registry)
	m.Network = newNetwork(labelled)
	m.LogExport = newLogExport(labelled)
	m.Logs = newLogs(labelled)
	m.HostAPI = newHostAPI(labelled)
	labelled.MustRegister(m.SilentWatches)
	labelled.MustRegister(
		m.Forward, m.Mirror, m.Placements, m.HandBacks, m.FinishedCopiesDeleted, m.Streams, m.Usage, m.requests, m.errors, snapshotCollector(read),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "farnode"}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "farnode_goroutines", Help: "The number of goroutines."},
			func() float64 { return float64(runtime.NumGoroutine()) }))
	return m
}

// ExpectKind starts a kind's counters at zero, so that increase() sees their first count.
func (m *Metrics) ExpectKind(kind string) {
	m.Placements.WithLabelValues(kind)
	m.HandBacks.WithLabelValues(kind)
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	serve := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scraper, _, _ := net.SplitHostPort(r.RemoteAddr) // Without an address, all scrapers count as one.
		m.Usage.beginScrape(scraper)
		serve.ServeHTTP(w, r)
	})
}
