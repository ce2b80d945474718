package kubelet

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/farnode/farnode/provider/internal/cluster"
)

var epoch = time.Unix(1000, 0)

func runningSince(started time.Time) []Pair {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web", UID: "1"}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "c", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}}},
	}
	return []Pair{{cluster.NewEntry(pod), Target{"shared", "web-x1"}}}
}

func TestCPUTimeIsTheIntegralOfTheRate(t *testing.T) {
	var l cpuCounters
	for _, step := range []struct {
		name         string
		started, now int64   // Unix time
		cores, want  float64 // negative: not measured
	}{
		{"since the start", 0, 10, 0.5, 5},
		{"at the new rate", 0, 20, 2, 25},
		{"while idle", 0, 30, 0, 25},
		{"unmeasured", 0, 40, -1, -1},
		{"across the gap", 0, 50, 1, 45},
		{"after a restart", 55, 60, 1, 5},
		{"started by a clock that is ahead", 99, 70, 1, minCPUSeconds},
	} {
		loads := map[string]namespaceLoad{}
		if step.cores >= 0 {
			loads["shared"] = namespaceLoad{"web-x1": {"c": {cores: step.cores}}}
		}
		got := -1.0
		if r := l.record(time.Unix(step.now, 0), runningSince(time.Unix(step.started, 0)), loads); len(r.pods) > 0 {
			got = r.pods[0].containers[0].cpuSeconds
		}
		if math.Abs(got-step.want) > 1e-9 || len(l.containers) != 1 {
			t.Errorf("%s: got %v with %d counters, want %v", step.name, got, len(l.containers), step.want)
		}
	}
}

func TestStatsShowOnlyOurPodsUnderTheirHostNames(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/metrics.k8s.io/v1beta1/namespaces/shared/pods" {
			t.Errorf("asked for %s", r.URL)
		}
		_, _ = io.WriteString(w, `{"items":[
			{"metadata":{"name":"web-x1"},"containers":[
				{"name":"c","usage":{"cpu":"250000000n","memory":"2Ki"}},
				{"name":"injected","usage":{"cpu":"1","memory":"1Mi"}}]},
			{"metadata":{"name":"theirs"},"containers":[{"name":"c","usage":{"cpu":"1","memory":"1Mi"}}]}]}`)
	})
	f.options.Pods = &testPods{runningSince(epoch)}
	f.start(nil)
	f.awaitNotice("")

	_, text := f.call("GET", "/metrics/resource", as("admin"))
	for _, want := range []string{
		`container_cpu_usage_seconds_total{container="c",namespace="team",pod="web"} `,
		`container_memory_working_set_bytes{container="c",namespace="team",pod="web"} 2048 `,
		`container_start_time_seconds{container="c",namespace="team",pod="web"} 1000 `,
		"\nnode_memory_working_set_bytes 2048 ", "\nnode_cpu_usage_seconds_total ",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	_, text = f.call("GET", "/stats/summary", as("admin"))
	var summary stats.Summary
	check(t, json.Unmarshal([]byte(text), &summary))
	if len(summary.Pods) != 1 || summary.Pods[0].PodRef.Name != "web" || *summary.Pods[0].CPU.UsageNanoCores != 250e6 {
		t.Errorf("got %s", text)
	}
}

func TestTheRemoteIsAskedSparingly(t *testing.T) {
	for code, pause := range map[int]time.Duration{403: refusalBackoff, 404: refusalBackoff, 503: sampleTTL} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			var asked atomic.Int32
			o := newFixture(t, func(w http.ResponseWriter, _ *http.Request) { asked.Add(1); w.WriteHeader(code) }).options
			o.Pods = &testPods{runningSince(epoch)}
			m := newStatsCollector(o)
			for _, step := range []struct {
				after time.Duration
				want  int32
			}{{0, 1}, {pause - time.Second, 1}, {pause + sampleTTL, 2}} {
				m.now = func() time.Time { return epoch.Add(step.after) }
				if families := must(m.resourceMetrics(t.Context())); len(families) > 0 || asked.Load() != step.want {
					t.Errorf("after %s: %d requests, metrics %v", step.after, asked.Load(), families)
				}
			}
		})
	}
}

func TestImpossibleAmountsAreDropped(t *testing.T) {
	for text, want := range map[string]bool{"0": true, "1.5": true, "12Ki": true, "": false, "-1": false, "1e-999999999": false, "9P": false} {
		if _, ok := amount(text, 1e6); ok != want {
			t.Errorf("%q: got %v", text, ok)
		}
	}
}

func TestTheNodesUsageIsReportedOnlyIfItIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		pairs []Pair
		loads map[string]namespaceLoad
		want  *usage
	}{
		"no pods":        {nil, nil, &usage{load{0, minBytes}, minCPUSeconds}},
		"no metrics API": {runningSince(epoch), nil, nil},
		"a measured pod": {runningSince(epoch), map[string]namespaceLoad{"shared": {"web-x1": {"c": {2, 9}}}}, &usage{load{2, 9}, minCPUSeconds}},
	} {
		if got := new(cpuCounters).record(epoch, c.pairs, c.loads).node; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
