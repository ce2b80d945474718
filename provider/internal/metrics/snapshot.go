package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Snapshot is the state of a replica at one scrape. A standby has only Expiry.
type Snapshot struct {
	Leader, Reachable bool
	// RoundTrip is that of the last probe, or zero.
	RoundTrip time.Duration
	// Workloads are counted by kind and then by state.
	Workloads map[string]map[string]int
	// Queues are depths by kind.
	Queues map[string]int
	// Waitlist is the length of the line for room, under the name of the node's pool, or "".
	Waitlist map[string]int
	// Relays counts the relay pods that are wanted, by state: ready or missing. It is nil with the network off.
	Relays map[string]int
	// Volumes counts the placeholder volumes by state. It is nil without volumes.provision.
	Volumes map[string]int
	// LogStore is the state of the kept logs.
	LogStore *LogStore
	// Expiry is by certificate. The zero time means that there is none, or that it does not expire.
	Expiry map[string]time.Time
}

var (
	leader    = prometheus.NewDesc("farnode_leader", "1 if this replica serves the node.", nil, nil)
	reachable = prometheus.NewDesc("farnode_remote_reachable", "1 if this replica serves the node and can reach the remote.", nil, nil)
	roundTrip = prometheus.NewDesc("farnode_remote_round_trip_seconds", "How long the last probe of the remote took.", nil, nil)
	workloads = prometheus.NewDesc("farnode_workloads", "The node's workloads on the host.", []string{"kind", "state"}, nil)
	depth     = prometheus.NewDesc("farnode_queue_depth", "Objects that wait for a worker.", []string{"kind"}, nil)
	waitlist  = prometheus.NewDesc("farnode_waitlist_length", "Workloads that are in line for room on the node.", []string{"pool"}, nil)
	relays    = prometheus.NewDesc("farnode_network_relays", "The relay pods that the config asks for.", []string{"state"}, nil)
	volumes   = prometheus.NewDesc("farnode_volumes", "The host's volumes whose data is on the remote.", []string{"state"}, nil)
	expiry    = prometheus.NewDesc("farnode_certificate_expiry_timestamp_seconds",
		"When the serving certificate, or the certificate or token for the remote, expires.", []string{"certificate"}, nil)
)

// snapshotCollector is a prometheus.Collector that takes one Snapshot for each scrape.
type snapshotCollector func() Snapshot

func (snapshotCollector) Describe(to chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{leader, reachable, roundTrip, workloads, depth, waitlist, relays, volumes, expiry} {
		to <- d
	}
	describeLogStore(to)
}

func (read snapshotCollector) Collect(to chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		to <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	s := read()
	gauge(leader, oneIfTrue(s.Leader))
	gauge(reachable, oneIfTrue(s.Reachable))
	if s.RoundTrip > 0 {
		gauge(roundTrip, s.RoundTrip.Seconds())
	}
	for kind, states := range s.Workloads {
		for state, count := range states {
			gauge(workloads, float64(count), kind, state)
		}
	}
	for kind, count := range s.Queues {
		gauge(depth, float64(count), kind)
	}
	for pool, length := range s.Waitlist {
		gauge(waitlist, float64(length), pool)
	}
	for state, count := range s.Relays {
		gauge(relays, float64(count), state)
	}
	for state, count := range s.Volumes {
		gauge(volumes, float64(count), state)
	}
	s.LogStore.collect(to)
	for certificate, at := range s.Expiry {
		if !at.IsZero() {
			gauge(expiry, float64(at.Unix()), certificate)
		}
	}
}

func oneIfTrue(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
