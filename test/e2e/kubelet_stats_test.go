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

func checkStreamsLeaveNothing(r *rig) {
	// The host keeps the connection of its first request for logs.
	r.kubectl("logs", "pod", "-c", "main")
	// A single reading could fall in the moment when a watch is being renewed.
	var before footprint
	sandbox.Consistently(r, 500*time.Millisecond, func() error {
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

	// The remote itself has no metrics API.
	r.link.Hook(nil)
	sandbox.Eventually(r, func() error {
		got := r.usageSummary()
		return wantThat(got == "", "/stats/summary still says %s", got)
	})
	r.equal("/metrics/resource with no metrics API", string(r.fromKubelet("metrics/resource")), "")
	r.equal("requests for the missing API", len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.User == r.remoteUser.Name && e.Object.Group == "metrics.k8s.io" && e.Code == http.StatusNotFound
	})), 1)
}
