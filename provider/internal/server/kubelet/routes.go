package kubelet

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/virtual-kubelet/virtual-kubelet/node/api"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// routes gives each path its handler and the permission that it needs.
func routes(o Options, auth *authFilter) http.Handler {
	p := &proxy{
		remote: o.Remote, remoteClock: o.RemoteClock, pods: o.Pods, kept: o.KeptLogs, log: o.Log,
		answerTimeout: answerTimeout, keptAnswerTimeout: keptAnswerTimeout,
	}
	stream := func(sub subresource) http.Handler {
		serve := p.containerLogs
		if sub.upgrades {
			serve = p.upgrade(sub)
		}
		if o.Streams == nil {
			return http.HandlerFunc(serve)
		}
		return promhttp.InstrumentHandlerInFlight(o.Streams.WithLabelValues(sub.name), http.HandlerFunc(serve))
	}
	collector := newStatsCollector(o)
	mux := http.NewServeMux()

	mux.Handle("GET /containerLogs/{namespace}/{pod}/{container}", auth.require(stream(logs), "get", "proxy"))
	// A WebSocket starts with a GET, which must not let a reader run commands.
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		mux.Handle(method+" /exec/{namespace}/{pod}/{container}", auth.require(stream(exec), "create", "proxy"))
		mux.Handle(method+" /attach/{namespace}/{pod}/{container}", auth.require(stream(attach), "create", "proxy"))
		mux.Handle(method+" /portForward/{namespace}/{pod}", auth.require(stream(portForward), "create", "proxy"))
	}
	mux.Handle("GET /stats/summary", auth.require(asJSON(api.HandlePodStatsSummary(collector.summary)), "get", "stats"))
	for path, source := range map[string]api.PodMetricsResourceHandlerFunc{
		"/metrics":          kubeletMetrics(o.NodeName, o.Pods),
		"/metrics/cadvisor": collector.cadvisorMetrics,
		"/metrics/probes":   collector.probeMetrics,
		"/metrics/resource": collector.resourceMetrics,
		"/metrics/slis":     sliMetrics,
	} {
		mux.Handle("GET "+path, auth.require(expose(source), "get", "metrics"))
	}
	mux.Handle("GET /healthz", auth.require(http.HandlerFunc(healthz), "get", "healthz", "proxy"))
	for path, include := range map[string]func(*corev1.Pod) bool{
		"/pods":        func(*corev1.Pod) bool { return true },
		"/runningpods": func(pod *corev1.Pod) bool { return len(runningContainers(pod)) > 0 },
	} {
		pods := auth.require(asJSON(listPods(o.Pods, include)), "get", "pods", "proxy")
		mux.Handle("GET "+path, pods)
		mux.Handle("GET "+path+"/{$}", pods)
	}
	for pattern, reason := range refusals {
		mux.Handle(pattern, refuse(reason))
	}

	return auth.authenticate(mux)
}

func healthz(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok") // It fails only if the client has gone.
}

func listPods(pods Pods, include func(*corev1.Pod) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{}}
		for _, pair := range pods.Running() {
			if pod := pair.Host.Object(); include(pod) {
				list.Items = append(list.Items, *pod)
			}
		}
		_ = json.NewEncoder(w).Encode(list) // It fails only if the client has gone.
	}
}

func asJSON(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		next.ServeHTTP(w, r)
	}
}
