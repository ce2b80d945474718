package metrics

import "github.com/prometheus/client_golang/prometheus"

// Network holds the series of the tunnels and their connections.
type Network struct {
	// Connections are counted by direction and result, and Open by direction.
	Connections    *prometheus.CounterVec
	Open           *prometheus.GaugeVec
	Tunnels        prometheus.Gauge
	Sent, Received prometheus.Counter
}

func newNetwork(registry prometheus.Registerer) Network {
	bytes := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "farnode_network_bytes_total", Help: "Bytes through the tunnels, by the cluster that they went to.",
	}, []string{"to"})
	n := Network{
		Connections: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "farnode_network_connections_total", Help: "Connections between the clusters, and what became of them.",
		}, []string{"direction", "result"}),
		Open: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "farnode_network_open_connections", Help: "Open connections between the clusters.",
		}, []string{"direction"}),
		Tunnels: prometheus.NewGauge(prometheus.GaugeOpts{Name: "farnode_network_tunnels", Help: "Open tunnels to relays."}),
		Sent:    bytes.WithLabelValues("remote"), Received: bytes.WithLabelValues("host"),
	}
	// A series that appears with its first count hides that count from rate().
	for _, direction := range []string{"outbound", "inbound"} {
		n.Connections.WithLabelValues(direction, "connected")
		n.Open.WithLabelValues(direction)
	}
	registry.MustRegister(bytes, n.Connections, n.Open, n.Tunnels)
	return n
}
