//go:build hosts

package hosts

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// kubeletPaths are the four that kube-prometheus scrapes, and metrics-server's.
var kubeletPaths = []string{"/metrics", "/metrics/cadvisor", "/metrics/probes", "/metrics/resource", "/metrics/slis"}

// scrapeRig is a farnode with one Role on the remote, and two pods that run there.
type scrapeRig struct {
	*testing.T
	host, remote    *sandbox.Cluster
	namespace, node string
	link            *sandbox.Link
	farnode         *sandbox.Farnode
	prometheus      *sandbox.Prometheus
}

func TestPrometheusScrapesTheNodeLikeAnyOther(t *testing.T) {
	r := newScrapeRig(t)
	r.checkNamesAreARealKubelets()
	r.startPrometheus()
	const usage = "node_namespace_pod_container:container_"
	ours := fmt.Sprintf(`{namespace=%q, pod="one", container="main", node=%q}`, r.namespace, r.node)

	r.awaitEveryTargetUp()
	r.await(`kubelet_running_pods{job="kubelet"}`, 2)
	r.await(usage+"memory_working_set_bytes"+ours, 1024)
	r.await(`count(container_memory_working_set_bytes{job="kubelet", metrics_path="/metrics/cadvisor"})`, 2)
	r.await(usage+"cpu_usage_seconds_total:sum_irate"+ours, 0.25)
	r.await(`count(ALERTS) or vector(0)`, 0)

	t.Log("The remote stops answering")
	r.link.Cut()
	r.await(`min(container_scrape_error)`, 1)
	r.awaitEveryTargetUp()
	// That is longer than farnode waits for the remote, so some scrapes meet each stage of the wait.
	sandbox.Consistently(t, 12*time.Second, func() error { return r.is(`min(min_over_time(up[3s])) unless on () ALERTS`, 1) })
	r.link.Mend()
	r.await(`max(container_scrape_error)`, 0)

	t.Log("farnode stops, which shows that an alert can fire")
	r.farnode.Kill()
	r.await(`count(ALERTS{alertname="KubeletInstanceUnreachable"})`, 1)
}

func newScrapeRig(t *testing.T) *scrapeRig {
	t.Helper()
	box.NeedNodes(t)
	if err := box.Start("host", "east"); err != nil {
		t.Fatal(err)
	}
	r := &scrapeRig{T: t, host: box.Cluster(t, "host"), remote: box.Cluster(t, "east"), node: sandbox.UniqueName(t)}
	r.namespace, r.link = sandbox.Namespace(t, r.host), r.remote.Link(t)
	// The link stands in for the remote's metrics API. The heavy tests run the real one.
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Object.Group == "metrics.k8s.io" {
			const item = `{"metadata": {"name": %q}, "containers": [{"name": "main", "usage": {"cpu": "250m", "memory": "1Ki"}}]}`
			e.Reply(fmt.Sprintf(`{"items": [`+item+","+item+","+item+`]}`, "one", "two", "another-tenants"))
		}
	})
	remoteNamespace := sandbox.Namespace(t, r.remote)
	onHost := r.host.ServiceAccount(t, r.namespace, "farnode")
	r.host.GrantClusterWide(t, onHost, box.HostRules(t, r.node, "")...)
	onRemote := r.remote.ServiceAccount(t, remoteNamespace, "farnode", box.RemoteRules(t)...)
	r.farnode = box.StartFarnode(t, sandbox.FarnodeOptions{
		NodeName: r.node, HostKubeconfig: onHost.Kubeconfig, RemoteKubeconfig: r.link.As(onRemote).Kubeconfig,
		// The usual alert on a kubelet's certificate would fire for this one.
		Config: "apiVersion: farnode.dev/v1alpha1\nkind: Config\nkubeletAPI: {certificateLifetime: 1h}",
		Flags:  []string{"--remote-namespace", remoteNamespace, "--enabled-plugins="},
	})
	for _, name := range []string{"one", "two"} {
		r.host.Apply(t, r.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {terminationGracePeriodSeconds: 0,
  nodeSelector: {farnode.dev/cluster: %s}, containers: [{name: main, image: %q, command: [sleep, "86400"]}]}}`,
			name, r.node, sandbox.BusyboxImage))
	}
	r.host.Kubectl(t, "wait", "--namespace", r.namespace, "--for=condition=Ready", "--timeout="+sandbox.Timeout.String(), "pod/one", "pod/two")
	return r
}

// checkNamesAreARealKubelets wants each metric, and each of its labels, at the same path of the remote's kubelet.
func (r *scrapeRig) checkNamesAreARealKubelets() {
	r.Helper()
	realNode := r.remote.Kubectl(r, "get", "nodes", "--output=jsonpath={.items[0].metadata.name}")
	// A kubelet shows its health checks only once somebody has asked for them.
	r.remote.Kubectl(r, "get", "--raw", "/api/v1/nodes/"+realNode+"/proxy/healthz")
	for _, path := range kubeletPaths {
		sandbox.Eventually(r, func() error {
			ours, err := r.seriesNames(r.host, r.node, path)
			if err != nil || len(ours) == 0 {
				return cmp.Or(err, fmt.Errorf("farnode's %s has no series", path))
			}
			theirs, err := r.seriesNames(r.remote, realNode, path)
			if err != nil {
				return err
			}
			for name := range ours {
				if !theirs[name] {
					return fmt.Errorf("a real kubelet's %s has no %s", path, name)
				}
			}
			return nil
		})
	}
}

// seriesNames returns each "metric" and "metric{label}" at a path, but for those that depend on the version of Go's client library.
func (r *scrapeRig) seriesNames(c *sandbox.Cluster, node, path string) (map[string]bool, error) {
	text, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", node, "proxy", path).DoRaw(r.Context())
	names, labelName := map[string]bool{}, regexp.MustCompile(`[{,](\w+)="`)
	for _, series := range regexp.MustCompile(`(?m)^(\w+)(\{.*\})? `).FindAllStringSubmatch(string(text), -1) {
		fromLibrary := strings.HasPrefix(series[1], "go_") || strings.HasPrefix(series[1], "process_")
		if fromLibrary && path == "/metrics" {
			continue
		}
		names[series[1]] = true
		for _, label := range labelName.FindAllStringSubmatch(series[2], -1) {
			names[series[1]+"{"+label[1]+"}"] = true
		}
	}
	return names, err
}

// nodeJob finds nodes as the usual configs do. It keeps only this test's, and verifies the certificate.
const nodeJob = `
- job_name: %[1]s%[2]s
  scheme: https
  metrics_path: %[2]s
  authorization: {credentials: $TOKEN}
  tls_config: {ca_file: $CA}
  kubernetes_sd_configs: [{role: node, api_server: "$SERVER", authorization: {credentials: $TOKEN}, tls_config: {ca_file: $CA}}]
  relabel_configs:
  - {source_labels: [__meta_kubernetes_node_name], regex: $NODE, action: keep}
  - {target_label: job, replacement: %[1]s}
  - {source_labels: [__metrics_path__], target_label: metrics_path}
`

// throughAPIServer goes on from nodeJob. Some configs scrape this way, for want of a route to the nodes.
const throughAPIServer = `  - {target_label: __address__, replacement: "$ADDRESS"}
  - {source_labels: [__metrics_path__], target_label: __metrics_path__, replacement: "/api/v1/nodes/$NODE/proxy$1"}
`

func (r *scrapeRig) startPrometheus() {
	r.Helper()
	user := r.host.ServiceAccount(r, r.namespace, "prometheus")
	r.host.GrantClusterWide(r, user, sandbox.Rule("", "nodes", "list watch"), sandbox.Rule("", "nodes/metrics", "get"))
	proxyUser := r.host.ServiceAccount(r, r.namespace, "prometheus-by-proxy")
	r.host.GrantClusterWide(r, proxyUser, sandbox.Rule("", "nodes", "list watch"), sandbox.Rule("", "nodes/proxy", "get"))
	ca := filepath.Join(r.TempDir(), "ca.crt")
	r.must(os.WriteFile(ca, r.host.CA.Cert, 0o600))
	rules, err := filepath.Abs("testdata/prometheus-rules.yaml")
	r.must(err)
	server, err := url.Parse(r.host.Server)
	r.must(err)

	// The timeout is far below the time that farnode gives the remote.
	config := fmt.Sprintf(`global: {scrape_interval: 2s, scrape_timeout: 2s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
- {job_name: kube-state-metrics, static_configs: [{targets: [%q]}]}`, rules, r.serveStateMetrics())
	for _, path := range kubeletPaths {
		config += strings.ReplaceAll(fmt.Sprintf(nodeJob, "kubelet", path), "$TOKEN", user.Token)
		config += strings.ReplaceAll(fmt.Sprintf(nodeJob, "proxied", path), "$TOKEN", proxyUser.Token) + throughAPIServer
	}
	r.prometheus = box.StartPrometheus(r,
		strings.NewReplacer("$CA", ca, "$SERVER", r.host.Server, "$ADDRESS", server.Host, "$NODE", r.node).Replace(config))
}

// serveStateMetrics stands in for kube-state-metrics, with the series that the rules join on. It returns its address.
func (r *scrapeRig) serveStateMetrics() string {
	r.Helper()
	node, err := r.host.Client.CoreV1().Nodes().Get(r.Context(), r.node, metav1.GetOptions{})
	r.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "kube_node_info{node=%q} 1\n", r.node)
		fmt.Fprintf(w, "kube_node_status_capacity{node=%q,resource=\"pods\"} %d\n", r.node, node.Status.Capacity.Pods().Value())
		for _, pod := range []string{"one", "two"} {
			fmt.Fprintf(w, "kube_pod_info{namespace=%q,pod=%q,node=%q} 1\n", r.namespace, pod, r.node)
		}
	}))
	r.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (r *scrapeRig) awaitEveryTargetUp() {
	r.Helper()
	r.await(`count(min_over_time(up{job=~"kubelet|proxied"}[5s]) == 1)`, float64(2*len(kubeletPaths)))
}

func (r *scrapeRig) await(query string, want float64) {
	r.Helper()
	sandbox.Eventually(r, func() error { return r.is(query, want) })
}

// is wants a query to give one series, within a hundredth of a value.
func (r *scrapeRig) is(query string, want float64) error {
	got, err := r.prometheus.Query(query)
	if err != nil {
		return err
	}
	if len(got) == 1 && math.Abs(got[0].Value-want) <= want/100 {
		return nil
	}
	trouble, _ := r.prometheus.Query(`up == 0 or ALERTS`) // It only adds to the message.
	return fmt.Errorf("%s is %v, not %v; down or alerting: %v", query, got, want, trouble)
}

func (r *scrapeRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
