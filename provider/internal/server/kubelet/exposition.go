package kubelet

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/virtual-kubelet/virtual-kubelet/node/api"
)

// scrapeTimeoutHeader is how Prometheus says when it will give up, in seconds.
const scrapeTimeoutHeader = "X-Prometheus-Scrape-Timeout-Seconds"

// expose serves series in Prometheus's text format. A remote that hangs must not take the target down, so source
// gets half of the scrape's timeout. The rest is for the handshake and the host's reviews, which came before.
func expose(source api.PodMetricsResourceHandlerFunc) http.HandlerFunc {
	handler := api.HandlePodMetricsResource(source)
	return func(w http.ResponseWriter, r *http.Request) {
		if timeout, err := time.ParseDuration(r.Header.Get(scrapeTimeoutHeader) + "s"); err == nil && timeout > 0 {
			ctx, cancel := context.WithTimeout(r.Context(), timeout/2)
			defer cancel()
			r = r.WithContext(ctx)
		}
		handler(w, r)
	}
}

func newFamily(kind dto.MetricType, name, help string) *dto.MetricFamily {
	return &dto.MetricFamily{Type: &kind, Name: &name, Help: &help}
}

// label mends a value that is not UTF-8, for which Prometheus would reject the whole scrape. Some are the remote's words.
func label(name, value string) *dto.LabelPair {
	return &dto.LabelPair{Name: &name, Value: new(strings.ToValidUTF8(value, "\uFFFD"))}
}

func addMetric(family *dto.MetricFamily, at time.Time, value float64, labels []*dto.LabelPair) {
	sample := &dto.Metric{Label: labels}
	if !at.IsZero() {
		sample.TimestampMs = new(at.UnixMilli())
	}
	if family.GetType() == dto.MetricType_COUNTER {
		sample.Counter = &dto.Counter{Value: &value}
	} else {
		sample.Gauge = &dto.Gauge{Value: &value}
	}
	family.Metric = append(family.Metric, sample)
}

// withSamples leaves out the families that have none, which the text format cannot write.
func withSamples(families ...*dto.MetricFamily) []*dto.MetricFamily {
	return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return len(f.Metric) == 0 })
}
