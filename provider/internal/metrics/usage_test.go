package metrics

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestEveryScraperSeesAUsageSeriesAtZeroFirst(t *testing.T) {
	for scrapers, want := range map[string]string{"aaa": "077", "abab": "0077", "abcdef": "000077", "aab": "077"} {
		m, got := New("east", func() Snapshot { return Snapshot{} }), ""
		m.Usage.Add(map[UsageSeries]float64{{"team", "Pod", "cpu"}: 7})
		for i, scraper := range scrapers {
			request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
			request.RemoteAddr = string(scraper) + ":" + strings.Repeat("1", i+1)
			m.Handler().ServeHTTP(recorder, request)
			got += regexp.MustCompile(`(?m)^farnode_usage_\S+ (.*)`).FindStringSubmatch(recorder.Body.String())[1]
		}
		if got != want {
			t.Errorf("%s see %s, want %s", scrapers, got, want)
		}
	}
}

func TestAUsageSeriesGoesAnHourAfterItLastGrew(t *testing.T) {
	m, now := New("east", func() Snapshot { return Snapshot{} }), time.Now()
	m.Usage.now = func() time.Time { return now }
	m.Usage.Add(map[UsageSeries]float64{{"gone", "Pod", "cpu"}: 1, {"team", "RayJob", "amd.com/gpu"}: 2})
	scrape(t, m, "")
	now = now.Add(50 * time.Minute)
	m.Usage.Add(map[UsageSeries]float64{{"team", "RayJob", "amd.com/gpu"}: 3, {"team", "Pod", "memory"}: 4, {"team", "\xff", "cpu"}: 1})
	now = now.Add(20 * time.Minute)
	if diff := cmp.Diff([]string{
		`farnode_usage_gpu_seconds_total{cluster="east",host_namespace="team",kind="RayJob",resource="amd.com/gpu"} 5`,
		`farnode_usage_memory_byte_seconds_total{cluster="east",host_namespace="team",kind="Pod"} 0`,
	}, scrape(t, m, "farnode_usage_")); diff != "" {
		t.Error(diff)
	}
}
