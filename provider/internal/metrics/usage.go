package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// usageLifetime is how long a series is served after it last grew.
	usageLifetime = time.Hour
	// maxScrapers ends the wait for one of them to come back, if each scrape comes from another address.
	maxScrapers = 4
)

// Prometheus gives a scraped pod the label namespace, and would rename ours.
var (
	cpuSeconds = prometheus.NewDesc("farnode_usage_cpu_seconds_total",
		"Requested cores times the seconds that their pods ran.", []string{"host_namespace", "kind"}, nil)
	memorySeconds = prometheus.NewDesc("farnode_usage_memory_byte_seconds_total",
		"Requested bytes of memory times the seconds that their pods ran.", []string{"host_namespace", "kind"}, nil)
	gpuSeconds = prometheus.NewDesc("farnode_usage_gpu_seconds_total",
		"Requested GPUs, or other extended resources, times the seconds that their pods ran.", []string{"host_namespace", "kind", "resource"}, nil)
)

// UsageSeries names one counter of resource seconds. Resource is cpu, memory or an extended resource.
type UsageSeries struct{ Namespace, Kind, Resource string }

// Usage is a prometheus.Collector of resource seconds.
//
// increase() does not see what a series holds when it first appears. So a new one shows zero until some scraper comes
// for the second time, by when any other with the same interval has seen the zero too.
type Usage struct {
	now func() time.Time

	// mu guards counters and all in it.
	mu       sync.Mutex
	counters map[UsageSeries]*usageCounter
}

type usageCounter struct {
	value  float64
	grewAt time.Time
	// sawZero are the scrapers that have come while isShown was false.
	sawZero []string
	isShown bool
}

func newUsage(now func() time.Time) *Usage {
	return &Usage{now: now, counters: map[UsageSeries]*usageCounter{}}
}

// Add adds resource seconds.
func (u *Usage) Add(used map[UsageSeries]float64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := u.now()
	for series, amount := range used {
		if u.counters[series] == nil {
			u.counters[series] = &usageCounter{}
		}
		c := u.counters[series]
		c.value, c.grewAt = c.value+amount, now
	}
	u.expireLocked(now)
}

func (u *Usage) expireLocked(now time.Time) {
	maps.DeleteFunc(u.counters, func(_ UsageSeries, c *usageCounter) bool { return now.Sub(c.grewAt) > usageLifetime })
}

// beginScrape comes before the Collect that a scraper has asked for.
func (u *Usage) beginScrape(scraper string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.expireLocked(u.now())
	for _, c := range u.counters {
		switch {
		case c.isShown:
		case slices.Contains(c.sawZero, scraper) || len(c.sawZero) >= maxScrapers:
			c.isShown, c.sawZero = true, nil
		default:
			c.sawZero = append(c.sawZero, scraper)
		}
	}
}

// Describe is part of prometheus.Collector.
func (*Usage) Describe(to chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{cpuSeconds, memorySeconds, gpuSeconds} {
		to <- d
	}
}

// Collect is part of prometheus.Collector.
func (u *Usage) Collect(to chan<- prometheus.Metric) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for series, c := range u.counters {
		desc, labels := gpuSeconds, []string{series.Namespace, series.Kind, series.Resource}
		switch series.Resource {
		case "cpu":
			desc, labels = cpuSeconds, labels[:2]
		case "memory":
			desc, labels = memorySeconds, labels[:2]
		}
		// It fails only for a label that is not UTF-8, which must not fail the scrape.
		if metric, err := prometheus.NewConstMetric(desc, prometheus.CounterValue, c.value*oneIfTrue(c.isShown), labels...); err == nil {
			to <- metric
		}
	}
}
