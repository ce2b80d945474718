package metrics

import "github.com/prometheus/client_golang/prometheus"

// LogStore is the state of the kept logs.
type LogStore struct {
	Bytes    int64
	Writable bool
	// Dropped counts bytes by reason, and Served the requests that were answered from the store.
	Dropped map[string]int64
	Served  int64
}

var (
	logStoreBytes    = prometheus.NewDesc("farnode_log_store_bytes", "The room that kept logs take on disk.", nil, nil)
	logStoreWritable = prometheus.NewDesc("farnode_log_store_writable", "0 while logs cannot be kept.", nil, nil)
	logStoreDropped  = prometheus.NewDesc("farnode_log_store_dropped_bytes_total",
		"Bytes of kept logs that were given up while their host pod existed.", []string{"reason"}, nil)
	logStoreServed = prometheus.NewDesc("farnode_log_store_served_total", "Requests for a log that were answered from the store.", nil, nil)
)

func describeLogStore(to chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{logStoreBytes, logStoreWritable, logStoreDropped, logStoreServed} {
		to <- d
	}
}

func (s *LogStore) collect(to chan<- prometheus.Metric) {
	if s == nil {
		return
	}
	to <- prometheus.MustNewConstMetric(logStoreBytes, prometheus.GaugeValue, float64(s.Bytes))
	to <- prometheus.MustNewConstMetric(logStoreWritable, prometheus.GaugeValue, oneIfTrue(s.Writable))
	to <- prometheus.MustNewConstMetric(logStoreServed, prometheus.CounterValue, float64(s.Served))
	for reason, size := range s.Dropped {
		to <- prometheus.MustNewConstMetric(logStoreDropped, prometheus.CounterValue, float64(size), reason)
	}
}
