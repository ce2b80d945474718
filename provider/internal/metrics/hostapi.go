package metrics

import "github.com/prometheus/client_golang/prometheus"

// HostAPI holds the series of the proxy for the host's API.
type HostAPI struct {
	// Requests are counted by result.
	Requests               *prometheus.CounterVec
	Open                   prometheus.Gauge
	Reviews, TokenRequests prometheus.Counter
}

func newHostAPI(registry prometheus.Registerer) HostAPI {
	h := HostAPI{
		Requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_host_api_requests_total", Help: "Requests of remote pods to the host's API, and what became of them.",
		}, []string{"result"}),
		Open: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "farnode_host_api_open_requests", Help: "Requests of remote pods that the host is answering, watches and streams included.",
		}),
		Reviews: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "farnode_host_api_reviews_total", Help: "How often the remote was asked whose a token is.",
		}),
		TokenRequests: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "farnode_host_api_token_requests_total", Help: "How often the host was asked for a pod's token.",
		}),
	}
	h.Requests.WithLabelValues("forwarded")
	registry.MustRegister(h.Requests, h.Open, h.Reviews, h.TokenRequests)
	return h
}
