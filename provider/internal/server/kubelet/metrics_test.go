package kubelet

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
)

const webLabels = `container="c",image="web:1",name="abc",namespace="team",pod="web"`

// scraped starts a port with one pod that runs and one that waits.
func scraped(t *testing.T, remote http.HandlerFunc) *fixture {
	t.Helper()
	pairs := runningSince(epoch)
	web := pairs[0].Host.Object()
	web.Spec.Containers = []corev1.Container{{Name: "c", Image: "web:1"}}
	web.Status.ContainerStatuses[0].Image, web.Status.ContainerStatuses[0].ContainerID = "mirror/web:1", "containerd://abc"
	web.Status.InitContainerStatuses = []corev1.ContainerStatus{
		{Name: "init", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
	}
	waits := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "waits", UID: "2"}}
	f := newFixture(t, remote)
	f.options.Pods = &testPods{append(pairs, Pair{cluster.NewEntry(waits), Target{"shared", "waits"}})}
	f.start(nil)
	f.awaitNotice("")
	return f
}

// checkSeries wants exactly these samples of a path, besides those of the Go process. A * stands for any number.
func (f *fixture) checkSeries(path string, header http.Header, want ...string) {
	f.t.Helper()
	code, text := f.call("GET", path, header)
	got := regexp.MustCompile(`(?m)^(# |go_|process_).*\n`).ReplaceAllString(text, "")
	var pattern strings.Builder
	for _, line := range want {
		pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\*`, `[0-9.e+-]+`) + "\n")
	}
	if code != http.StatusOK || !regexp.MustCompile("^"+pattern.String()+"$").MatchString(got) {
		f.t.Errorf("%s: got %d:\n%s\nwant:\n%s", path, code, got, strings.Join(want, "\n"))
	}
}

func TestCadvisorSeriesAreOnlyOurContainersUnderTheirHostNames(t *testing.T) {
	f := scraped(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"items":[
			{"metadata":{"name":"web-x1"},"containers":[
				{"name":"c","usage":{"cpu":"250m","memory":"2Ki"}}, {"name":"injected","usage":{"cpu":"1","memory":"1Mi"}}]},
			{"metadata":{"name":"web"},"containers":[{"name":"c","usage":{"cpu":"1","memory":"1Mi"}}]}]}`)
	})
	f.checkSeries("/metrics/cadvisor", as("scraper"),
		`container_cpu_usage_seconds_total{cpu="total",`+webLabels+`} 1e-06 *`,
		`container_memory_working_set_bytes{`+webLabels+`} 2048 *`,
		`container_scrape_error 0`,
		`container_start_time_seconds{`+webLabels+`} 1000`)
}

func TestEveryMetricsPathAnswersWhateverTheRemoteDoes(t *testing.T) {
	for name, remote := range map[string]http.HandlerFunc{
		"it forbids the list":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"it has no metrics API": http.NotFound,
		"it sends nonsense":     func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"it drops the request":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			f := scraped(t, remote)
			f.checkSeries("/metrics", as("scraper"),
				`kubelet_node_name{node="east"} 1`, `kubelet_running_containers{container_state="running"} 1`, `kubelet_running_pods 1`)
			f.checkSeries("/metrics/cadvisor", as("scraper"), `container_scrape_error 1`, `container_start_time_seconds{`+webLabels+`} 1000`)
			f.checkSeries("/metrics/slis", as("scraper"), `kubernetes_healthcheck{name="ping",type="healthz"} 1`)
			f.checkSeries("/metrics/probes", as("scraper"))
			f.checkSeries("/metrics/resource", as("scraper"))
		})
	}
}

func TestAScrapeDoesNotWaitOutARemoteThatHangs(t *testing.T) {
	scrapesDone, finish := context.WithCancel(t.Context())
	defer finish()
	f := scraped(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-scrapesDone.Done():
		case <-r.Context().Done():
			t.Error("the scrapes waited until farnode gave up on the remote")
		}
	})
	header := as("scraper")
	header.Set(scrapeTimeoutHeader, "0.1")
	f.checkSeries("/metrics/cadvisor", header, `container_scrape_error 1`, `container_start_time_seconds{`+webLabels+`} 1000`)
	f.checkSeries("/metrics/resource", header)
}

func TestAScrapeTimeoutThatIsNoneIsIgnored(t *testing.T) {
	for _, timeout := range []string{"", "0", "-1", "soon", "NaN", "1e99"} {
		header := as("scraper")
		header.Set(scrapeTimeoutHeader, timeout)
		f := scraped(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{}`) })
		f.checkSeries("/metrics/cadvisor", header, `container_scrape_error 0`, `container_start_time_seconds{`+webLabels+`} 1000`)
	}
}

func TestTheRemotesWordsStayInsideTheirLabel(t *testing.T) {
	pairs := runningSince(epoch)
	pairs[0].Host.Object().Status.ContainerStatuses[0].Image = "a\"} 1\nup{\xff"
	f := newFixture(t, http.NotFound)
	f.options.Pods = &testPods{pairs}
	f.start(nil)
	f.awaitNotice("")
	f.checkSeries("/metrics/cadvisor", as("scraper"), `container_scrape_error 1`,
		`container_start_time_seconds{container="c",image="a\"} 1\nup{`+"\uFFFD"+`",name="",namespace="team",pod="web"} 1000`)
}

// Prometheus would take a counter that came back near its old value for hours of CPU time within one scrape.
func TestAnOldContainersCPUTimeStartsAtZero(t *testing.T) {
	var counters cpuCounters
	loads := map[string]namespaceLoad{"shared": {"web-x1": {"c": {cores: 2}}}}
	counters.record(epoch.Add(time.Second), runningSince(epoch), nil)
	first := counters.record(epoch.Add(time.Hour), runningSince(epoch), loads).pods[0].cpuSeconds
	second := counters.record(epoch.Add(time.Hour+10*time.Second), runningSince(epoch), loads).pods[0].cpuSeconds
	if first != minCPUSeconds || second != minCPUSeconds+20 {
		t.Errorf("got %v, then %v", first, second)
	}
}

func TestRunningPodsLeavesOutThoseThatWait(t *testing.T) {
	f := scraped(t, nil)
	for path, listsWaiting := range map[string]bool{"/pods": true, "/runningpods/": false} {
		_, text := f.call("GET", path, as("reader"))
		if !strings.Contains(text, `"name":"web"`) || strings.Contains(text, `"name":"waits"`) != listsWaiting {
			t.Errorf("%s: got %s", path, text)
		}
	}
}

func TestAKubeletsOtherPathsAreRefusedWithAReason(t *testing.T) {
	f := serve(t, nil)
	for request, want := range map[string]string{
		"GET /configz": "virtual", "GET /logs/syslog": "kubectl logs", "GET /debug/pprof/heap": "--metrics-address",
		"POST /run/team/web/c": "kubectl exec", "POST /checkpoint/team/web/c": "remote's kubelet",
		"POST /exec/team/web/1/c": "UID", "GET /attach/team/web/1/c": "UID", "POST /portForward/team/web/1": "UID",
	} {
		method, path, _ := strings.Cut(request, " ")
		if code, text := f.call(method, path, as("admin")); code != http.StatusNotImplemented || !strings.Contains(text, want) {
			t.Errorf("%s: got %d %q", request, code, text)
		}
	}
}
