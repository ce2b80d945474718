package metrics

import "github.com/prometheus/client_golang/prometheus"

// Logs holds the series of the readers of the remote's logs.
type Logs struct {
	Readers, Followers prometheus.Gauge
	Polls, Bytes       prometheus.Counter
	// Gaps are counted by sink, and Errors by reason.
	Gaps, Errors *prometheus.CounterVec
}

func newLogs(registry prometheus.Registerer) Logs {
	l := Logs{
		Readers:   prometheus.NewGauge(prometheus.GaugeOpts{Name: "farnode_log_readers", Help: "Logs that are followed, polled or still to be read."}),
		Followers: prometheus.NewGauge(prometheus.GaugeOpts{Name: "farnode_log_followers", Help: "Logs that are followed."}),
		Polls:     prometheus.NewCounter(prometheus.CounterOpts{Name: "farnode_log_polls_total", Help: "Polls of logs that are not followed."}),
		Bytes:     prometheus.NewCounter(prometheus.CounterOpts{Name: "farnode_log_read_bytes_total", Help: "Bytes of logs read from the remote."}),
		Gaps: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_log_gaps_total", Help: "Places in a log where lines may be missing.",
		}, []string{"sink"}),
		Errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_log_read_errors_total", Help: "Reads of a log that failed.",
		}, []string{"reason"}),
	}
	// A series that appears with its first count hides that count from rate().
	for _, reason := range []string{"absent", "refused", "inotify", "unavailable", "unreachable"} {
		l.Errors.WithLabelValues(reason)
	}
	registry.MustRegister(l.Readers, l.Followers, l.Polls, l.Bytes, l.Gaps, l.Errors)
	return l
}
