package metrics

import "github.com/prometheus/client_golang/prometheus"

// LogExport holds the series of the export of logs. All are vectors, so that none shows while the export is off.
type LogExport struct {
	// Records are counted by result.
	Records, Errors *prometheus.CounterVec
	Queued          *prometheus.GaugeVec
}

func newLogExport(registry prometheus.Registerer) LogExport {
	e := LogExport{
		Records: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_log_export_records_total", Help: "Log records that the receiver has acknowledged, or refused for good.",
		}, []string{"result"}),
		Errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_log_export_errors_total", Help: "Requests to the receiver of logs that failed.",
		}, nil),
		Queued: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "farnode_log_export_queued_bytes", Help: "Lines in memory that the receiver has yet to acknowledge.",
		}, nil),
	}
	registry.MustRegister(e.Records, e.Errors, e.Queued)
	return e
}
