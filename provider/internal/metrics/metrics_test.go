package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// scrape returns the series of /metrics, without those of the process.
func scrape(t *testing.T, m *Metrics, prefix string) []string {
	recorder := httptest.NewRecorder()
	m.Handler().ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	var series []string
	for line := range strings.Lines(recorder.Body.String()) {
		ofProcess := strings.HasPrefix(line, "farnode_process_") || strings.HasPrefix(line, "farnode_goroutines")
		if strings.HasPrefix(line, prefix) && !ofProcess {
			series = append(series, strings.TrimSpace(line))
		}
	}
	return series
}

// startAtZero are there from the start, so that rate() sees their first count.
var startAtZero = []string{
	`farnode_finished_copies_deleted_total{cluster="east"} 0`,
	`farnode_host_api_open_requests{cluster="east"} 0`,
	`farnode_host_api_requests_total{cluster="east",result="forwarded"} 0`,
	`farnode_host_api_reviews_total{cluster="east"} 0`,
	`farnode_host_api_token_requests_total{cluster="east"} 0`,
	`farnode_log_followers{cluster="east"} 0`,
	`farnode_log_polls_total{cluster="east"} 0`,
	`farnode_log_read_bytes_total{cluster="east"} 0`,
	`farnode_log_read_errors_total{cluster="east",reason="absent"} 0`,
	`farnode_log_read_errors_total{cluster="east",reason="inotify"} 0`,
	`farnode_log_read_errors_total{cluster="east",reason="refused"} 0`,
	`farnode_log_read_errors_total{cluster="east",reason="unavailable"} 0`,
	`farnode_log_read_errors_total{cluster="east",reason="unreachable"} 0`,
	`farnode_log_readers{cluster="east"} 0`,
	`farnode_network_bytes_total{cluster="east",to="host"} 0`,
	`farnode_network_bytes_total{cluster="east",to="remote"} 0`,
	`farnode_network_connections_total{cluster="east",direction="inbound",result="connected"} 0`,
	`farnode_network_connections_total{cluster="east",direction="outbound",result="connected"} 0`,
	`farnode_network_open_connections{cluster="east",direction="inbound"} 0`,
	`farnode_network_open_connections{cluster="east",direction="outbound"} 0`,
	`farnode_network_tunnels{cluster="east"} 0`,
}

func TestASnapshotGivesOnlyTheSeriesThatItKnows(t *testing.T) {
	for name, c := range map[string]struct {
		snapshot Snapshot
		want     []string
	}{
		"a standby without a certificate": {
			Snapshot{Expiry: map[string]time.Time{"serving": {}}},
			[]string{`farnode_leader{cluster="east"} 0`, `farnode_remote_reachable{cluster="east"} 0`},
		},
		"a leader": {
			Snapshot{
				Leader: true, Reachable: true, RoundTrip: 250 * time.Millisecond,
				Workloads: map[string]map[string]int{"Pod": {"Running": 3}},
				Queues:    map[string]int{"Pod": 2},
				Relays:    map[string]int{"ready": 1, "missing": 0},
				Expiry:    map[string]time.Time{"remote": time.Unix(1000, 0)},
			},
			[]string{
				`farnode_certificate_expiry_timestamp_seconds{certificate="remote",cluster="east"} 1000`,
				`farnode_leader{cluster="east"} 1`,
				`farnode_network_relays{cluster="east",state="missing"} 0`,
				`farnode_network_relays{cluster="east",state="ready"} 1`,
				`farnode_queue_depth{cluster="east",kind="Pod"} 2`,
				`farnode_remote_reachable{cluster="east"} 1`,
				`farnode_remote_round_trip_seconds{cluster="east"} 0.25`,
				`farnode_workloads{cluster="east",kind="Pod",state="Running"} 3`,
			},
		},
	} {
		m := New("east", func() Snapshot { return c.snapshot })
		want := slices.Sorted(slices.Values(slices.Concat(c.want, startAtZero)))
		if diff := cmp.Diff(want, scrape(t, m, "farnode_")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

// answer is a transport that gives this status code, or no answer for 0.
type answer int

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	if a == 0 {
		return nil, errors.New("no answer")
	}
	return &http.Response{StatusCode: int(a), Body: http.NoBody}, nil
}

// send makes one request through the counting transport, and returns the series about requests.
func send(ctx context.Context, t *testing.T, method, path string, status answer) []string {
	m := New("east", func() Snapshot { return Snapshot{} })
	response, err := m.Requests("remote")(status, "/prefix/").RoundTrip(httptest.NewRequestWithContext(ctx, method, "/prefix"+path, nil))
	if err == nil {
		defer response.Body.Close()
	}
	return scrape(t, m, "farnode_api_")
}

func TestRequestsAreCountedByResourceVerbAndCode(t *testing.T) {
	const pods = "/api/v1/namespaces/team/pods"
	for _, c := range []struct {
		method, path         string
		status               answer
		resource, verb, code string
		isError              bool
	}{
		{"GET", pods, 200, "pods", "list", "200", false},
		{"GET", pods + "?watch=true", 200, "pods", "watch", "200", false},
		{"GET", pods + "/web", 404, "pods", "get", "404", false},
		{"PUT", pods + "/web/status", 409, "pods/status", "update", "409", false},
		{"POST", "/apis/ray.io/v1/namespaces/team/rayjobs", 403, "rayjobs", "create", "403", true},
		{"GET", "/apis", 401, "discovery", "get", "401", true},
		{"DELETE", pods + "/web", 429, "pods", "delete", "429", true},
		{"PATCH", pods + "/web", 500, "pods", "patch", "500", true},
		{"GET", pods, 0, "pods", "list", "none", true},
	} {
		labels := `{cluster="east",code="` + c.code + `",resource="` + c.resource + `",side="remote"`
		var want []string
		if c.isError {
			want = append(want, "farnode_api_errors_total"+labels+"} 1")
		}
		want = append(want, "farnode_api_requests_total"+labels+`,verb="`+c.verb+`"} 1`)
		if diff := cmp.Diff(want, send(t.Context(), t, c.method, c.path, c.status)); diff != "" {
			t.Errorf("%s %s:\n%s", c.method, c.path, diff)
		}
	}
}

func TestACancelledRequestIsNotCounted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := send(ctx, t, http.MethodGet, "/api/v1/pods", 0); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}
