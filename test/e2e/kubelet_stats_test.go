package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// footprint is what farnode's process holds. Its open files include its connections.
type footprint struct{ goroutines, files int }

func (r *rig) footprint() footprint {
	r.Helper()
	_, metrics := r.fetch(http.DefaultClient, "http://"+r.farnode.MetricsAddress+"/metrics", "")
	gauge := func(name string) int {
		found := regexp.MustCompile(`(?m)^` + name + `\{cluster="` + r.node + `"\} (\d+)$`).FindStringSubmatch(metrics)
		if found == nil {
			r.Fatalf("there is no %s in:\n%s", name, metrics)
		}
		value, err := strconv.Atoi(found[1])
		r.must(err)
		return value
	}
	return footprint{gauge("farnode_goroutines"), gauge("farnode_process_open_fds")}
}

// withRightsOnTFJobsOnly is a setup's before that keeps the footprint still. farnode would begin to watch the kinds that
// are off some seconds after its start, and whenever another test installs a CRD.
func withRightsOnTFJobsOnly(r *rig, options *sandbox.FarnodeOptions) {
	r.hostUser = r.host.ServiceAccount(r, r.namespace, sandbox.UniqueName(r))
	var rules []rbacv1.PolicyRule
	for _, rule := range box.HostRules(r, r.node, "") {
		isCustom := slices.ContainsFunc(rule.APIGroups, func(group string) bool {
			return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
		})
		if isCustom {
			rule.Resources = slices.DeleteFunc(slices.Clone(rule.Resources), func(name string) bool { return !strings.HasPrefix(name, "tfjobs") })
		}
		if !isCustom || len(rule.Resources) > 0 {
			rules = append(rules, rule)
		}
	}
	r.host.GrantClusterWide(r, r.hostUser, rules...)
	options.HostKubeconfig = r.hostUser.Kubeconfig
}

func checkStreamsLeaveNothing(r *rig) {
	// farnode's last watch starts some seconds after the others, and it then reviews its rights.
	sandbox.Eventually(r, func() error {
		reviews := r.host.Audit(r, func(e sandbox.AuditEvent) bool {
			return e.User == r.hostUser.Name && e.Object.Resource == "selfsubjectrulesreviews"
		})
		return wantThat(len(reviews) > 0, "farnode has yet to start all its watches")
	})
	// The host keeps the connection of its first request for logs.
	r.kubectl("logs", "pod", "-c", "main")
	// A single reading could fall in the moment when a watch is being renewed.
	var before footprint
	sandbox.Consistently(r, 3*time.Second, func() error {
		now := r.footprint()
		before = footprint{max(before.goroutines, now.goroutines), max(before.files, now.files)}
		return nil
	})

	streams := []*console{r.forwardPort("pod", 100), r.forwardPort("shadow", 1)}
	for _, args := range [][]string{
		{"logs", "--follow", "pod", "-c", "main"}, {"exec", "-i", "pod", "-c", "main", "--", "sh", "-c", "hostname; cat"},
	} {
		stream := r.startConsole(args...)
		stream.expect("pod\n")
		streams = append(streams, stream)
	}
	during := r.footprint()
	if during.goroutines <= before.goroutines || during.files <= before.files {
		r.Errorf("open streams do not show: farnode has %+v, and had %+v", during, before)
	}
	for _, stream := range streams {
		stream.kill()
	}
	sandbox.Eventually(r, func() error {
		after := r.footprint()
		return wantThat(after.goroutines <= before.goroutines && after.files <= before.files, "farnode has %+v, and had %+v", after, before)
	})
	r.Logf("before the streams %+v, during them %+v", before, during)
}

// fromKubelet reads a path of the kubelet API through the host's API server.
func (r *rig) fromKubelet(path string) []byte {
	r.Helper()
	body, err := r.host.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", r.node, "proxy", path).DoRaw(r.Context())
	r.must(err)
	return body
}

// usageSummary returns what /stats/summary says, as sorted "name=nanocores/bytes".
func (r *rig) usageSummary() string {
	r.Helper()
	type usage struct {
		CPU    *struct{ UsageNanoCores int64 }
		Memory struct{ WorkingSetBytes int64 }
	}
	var summary struct {
		Node usage
		Pods []struct {
			usage
			PodRef struct{ Namespace, Name string }
		}
	}
	r.must(json.Unmarshal(r.fromKubelet("stats/summary"), &summary))
	var all []string
	add := func(name string, u usage) {
		if u.CPU != nil {
			all = append(all, fmt.Sprintf("%s=%d/%d", name, u.CPU.UsageNanoCores, u.Memory.WorkingSetBytes))
		}
	}
	add("node", summary.Node)
	for _, pod := range summary.Pods {
		r.equal("the namespace of "+pod.PodRef.Name, pod.PodRef.Namespace, r.namespace)
		add(pod.PodRef.Name, pod.usage)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// cadvisorSeries returns the samples of a metric that have the host's namespace and an image, as sorted "pod/container=value".
// Any other sample of it fails the test.
func (r *rig) cadvisorSeries(metric string) (samples []string) {
	r.Helper()
	pattern := regexp.MustCompile(`container="(\w+)",image="` + regexp.QuoteMeta(sandbox.BusyboxImage) +
		`",name="[0-9a-f]{64}",namespace="` + r.namespace + `",pod="(\w+)"\} (\S+)`)
	for line := range strings.Lines(string(r.fromKubelet("metrics/cadvisor"))) {
		if !strings.HasPrefix(line, metric+"{") {
			continue
		}
		found := pattern.FindStringSubmatch(line)
		if found == nil {
			r.Fatalf("/metrics/cadvisor has other labels than the host's: %s", line)
		}
		samples = append(samples, found[2]+"/"+found[1]+"="+found[3])
	}
	slices.Sort(samples)
	return samples
}

// checkOtherKubeletPaths needs two running pods, and a remote with no metrics API.
func checkOtherKubeletPaths(r *rig) {
	for _, c := range []struct{ path, want string }{
		{"metrics", `kubelet_node_name{node="` + r.node + `"} 1`},
		{"metrics", "kubelet_running_pods 2"},
		{"metrics/cadvisor", "container_scrape_error 1"},
		{"metrics/probes", "# TYPE process_start_time_seconds gauge"},
		{"metrics/slis", `kubernetes_healthcheck{name="ping",type="healthz"} 1`},
	} {
		if got := string(r.fromKubelet(c.path)); !strings.Contains(got, "\n"+c.want+"\n") {
			r.Errorf("/%s lacks %s:\n%s", c.path, c.want, got)
		}
	}
	refused := r.host.TryKubectl(r, "", "get", "--raw", "/api/v1/nodes/"+r.node+"/proxy/configz")
	if !strings.Contains(refused.Stderr, "the node is virtual") {
		r.Errorf("kubectl does not say why there is no /configz: %+v", refused)
	}
}

// checkStats has the link stand in for the remote's metrics API. The heavy tests run the real one.
func checkStats(r *rig) {
	item := func(pod, cpu, memory string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q}, "containers": [{"name": "main", "usage": {"cpu": %q, "memory": %q}},
			{"name": "injected", "usage": {"cpu": "9", "memory": "9Gi"}}]}`, pod, cpu, memory)
	}
	items := []string{
		item(r.awaitCopies("farnode.dev/kind=pod", 1)[0].Name, "250m", "1Ki"), item("shadow", "500000000n", "2Ki"), item("pod", "7", "7Gi"),
	}
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "list" && e.Object == (sandbox.Object{Group: "metrics.k8s.io", Resource: "pods", Namespace: r.remoteNamespace}) {
			e.Reply(`{"items": [` + strings.Join(items, ",") + `]}`)
		}
	})
	r.equal("/stats/summary", r.usageSummary(), "node=750000000/3072 pod=250000000/1024 shadow=500000000/2048")
	metrics := string(r.fromKubelet("metrics/resource"))
	for _, want := range []string{
		"node_memory_working_set_bytes 3072 ",
		fmt.Sprintf(`pod_memory_working_set_bytes{namespace=%q,pod="pod"} 1024 `, r.namespace),
		fmt.Sprintf(`container_memory_working_set_bytes{container="main",namespace=%q,pod="shadow"} 2048 `, r.namespace),
		fmt.Sprintf(`container_cpu_usage_seconds_total{container="main",namespace=%q,pod="pod"} `, r.namespace),
	} {
		if !strings.Contains(metrics, "\n"+want) {
			r.Errorf("/metrics/resource lacks %s:\n%s", want, metrics)
		}
	}
	r.equal("the working sets in /metrics/cadvisor", r.cadvisorSeries("container_memory_working_set_bytes"), "[pod/main=1024 shadow/main=2048]")
	r.equal("the containers with CPU time", len(r.cadvisorSeries("container_cpu_usage_seconds_total")), 2)

	// The remote itself has no metrics API.
	r.link.Hook(nil)
	sandbox.Eventually(r, func() error {
		got := r.usageSummary()
		return wantThat(got == "", "/stats/summary still says %s", got)
	})
	r.equal("/metrics/resource with no metrics API", string(r.fromKubelet("metrics/resource")), "")
	r.equal("the working sets with no metrics API", r.cadvisorSeries("container_memory_working_set_bytes"), "[]")
	checkOtherKubeletPaths(r)
	r.equal("requests for the missing API", len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.User == r.remoteUser.Name && e.Object.Group == "metrics.k8s.io" && e.Code == http.StatusNotFound
	})), 1)
}
