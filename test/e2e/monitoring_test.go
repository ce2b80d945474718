package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// awaitSeries waits for lines of /metrics, given as patterns without the label cluster, and returns all.
func (r *rig) awaitSeries(patterns ...string) (served string) {
	r.Helper()
	own := fmt.Sprintf("cluster=%q", r.node)
	sandbox.Eventually(r, func() error {
		_, served = r.fetch(http.DefaultClient, "http://"+r.farnode.MetricsAddress+"/metrics", "")
		bare := strings.NewReplacer(own+",", "", ","+own, "", "{"+own+"}", "").Replace(served)
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(bare) {
				return fmt.Errorf("no series is like %s:\n%s", pattern, bare)
			}
		}
		return nil
	})
	return served
}

func TestMetricsAndLogsFollowTheWorkAndCoverTheDashboardAndAlerts(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{
		flags: []string{"--log-format=json"},
		// The relays are counted only with the network on. These never run, and no workload waits for them.
		config: "network: {hostServices: [{namespace: default, name: none, for: [nobody]}], " +
			"relay: {image: none, nodeSelector: {example.com/model: none}}}\n" + provisionVolumes,
		before: func(r *rig, _ *sandbox.FarnodeOptions) {
			r.host.GrantClusterWide(t, r.hostUser, sandbox.Rule("discovery.k8s.io", "endpointslices", "list watch"),
				sandbox.Rule("", "persistentvolumeclaims persistentvolumes", "list watch"), sandbox.Rule("storage.k8s.io", "storageclasses", "list watch"))
		},
	})
	r.create("waits", "true", unschedulable)
	for name, state := range map[string]string{"runs": "Running", "ends": "Succeeded"} {
		r.createJob(name)
		r.playJob(name, state)
		r.awaitJob(name, state)
	}
	r.awaitCopy("waits")
	r.playWorker("runs", "{cpu: 1, memory: 1Ki, example.com/gpu: 1}")
	r.playRun("runs", r.awaitWatermark(time.Time{}), time.Time{})
	resume := make(chan struct{})
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Object.Subresource == "log" {
			<-resume
			e.Answer(http.StatusServiceUnavailable)
		}
	})
	logs := r.host.KubectlCommand(t.Context(), "logs", "--namespace", r.namespace, "waits")
	r.must(logs.Start())
	r.awaitSeries(`farnode_open_streams{stream="log"} 1`)
	close(resume)
	_ = logs.Wait()

	served := r.awaitSeries(`farnode_open_streams{stream="log"} 0`,
		`farnode_workloads{kind="Pod",state="waiting"} 1`, `farnode_workloads{kind="TFJob",state="running"} 1`,
		`farnode_workloads{kind="TFJob",state="succeeded"} 1`,
		`farnode_forward_duration_seconds_count{kind="TFJob"} 2`, `farnode_forward_duration_seconds_count{kind="Pod"} 1`,
		`farnode_mirror_duration_seconds_count{kind="TFJob"} 2`,
		`farnode_network_relays{state="missing"} 2`, `farnode_network_tunnels 0`, `farnode_volumes{state="Lost"} 0`,
		`farnode_usage_gpu_seconds_total{host_namespace="`+r.namespace+`",kind="TFJob",resource="example.com/gpu"} \S+`,
		`farnode_placements_total{kind="TFJob"} 0`, `farnode_waitlist_length{pool=""} 0`,
		`farnode_queue_depth{kind="TFJob"} 0`, `farnode_remote_round_trip_seconds \S+`,
		`farnode_api_requests_total{code="201",resource="tfjobs",side="remote",verb="create"} 2`,
		`farnode_api_requests_total{code="201",resource="pods/binding",side="host",verb="create"} 1`,
		`farnode_api_errors_total{code="403",resource="nodes",side="remote"} 1`,
		`farnode_certificate_expiry_timestamp_seconds{certificate="serving"} \S+`,
		`farnode_certificate_expiry_timestamp_seconds{certificate="remote"} \S+`)
	r.checkQueriesAreServed(served)
	r.equal("the line for room counts as a queue", strings.Contains(served, `kind="Waitlist"`), false)

	r.link.Refuse()
	r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
	r.awaitSeries(`farnode_remote_reachable 0`, `farnode_api_errors_total{code="none",resource="configmaps",side="remote"} \d+`)

	var ended []string
	for line := range strings.Lines(r.farnode.Log()) {
		var entry struct{ Cluster, Msg, Kind, Object, Copy, State string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Cluster != r.node {
			t.Errorf("not JSON with the cluster: %s", line)
		}
		if entry.Msg == "ended" {
			ended = append(ended, entry.Kind, entry.Object, entry.Copy, entry.State)
		}
	}
	r.equal("the line for the job that ended", ended, []string{"TFJob", r.namespace + "/ends", r.remoteNamespace + "/ends", "succeeded"})
}

// checkQueriesAreServed wants each metric that a query names, with each label that it selects or groups by.
func (r *rig) checkQueriesAreServed(served string) {
	r.Helper()
	labels := map[string]string{}
	for _, series := range regexp.MustCompile(`(?m)^(\w+)(\S*) `).FindAllStringSubmatch(served, -1) {
		labels[series[1]] += series[2]
		r.equal(series[1]+" is farnode's, with the label cluster",
			strings.HasPrefix(series[1], "farnode_") && strings.Contains(series[2], "cluster="), true)
	}
	// A metric, with the grouping before it and the selector after it.
	use := regexp.MustCompile(`(?:by \(([\w, ]+)\) [\w(]*\()?(farnode_\w+)(?:\{([^}]*)\})?`)
	// The first is a pattern. The others are served only with logs.export, whose test wants them.
	notServed := regexp.MustCompile(`farnode_process_\*|farnode_log_export_(records_total|errors_total|queued_bytes)`)
	for _, file := range []string{
		"../../manifests/monitoring/dashboard.json", "../../manifests/monitoring/alerts.yaml", "../../docs/reference/metrics.md",
	} {
		text, err := os.ReadFile(file)
		r.must(err)
		uses := use.FindAllStringSubmatch(notServed.ReplaceAllString(string(text), ""), -1)
		r.equal(file+" names metrics", len(uses) > 10, true)
		for _, u := range uses {
			have, known := labels[u[2]]
			if !known && !strings.Contains(served, "# TYPE "+u[2]+" ") {
				r.Errorf("%s names %s, which is not served", file, u[2])
			}
			for _, label := range regexp.MustCompile(`(?:^|,) ?(\w+)`).FindAllStringSubmatch(u[1]+","+u[3], -1) {
				if !strings.Contains(have, label[1]+`="`) {
					r.Errorf("%s uses the label %s, which %s lacks", file, label[1], u[2])
				}
			}
		}
	}
}
