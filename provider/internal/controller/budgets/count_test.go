package budgets

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"
)

func fromYAML[T any](t *testing.T, fields string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhereAPodIsAndWhetherItIsHealthy(t *testing.T) {
	const (
		ready  = `status: {conditions: [{type: Ready, status: "True"}]}`
		record = `annotations: {farnode.dev/record: '{"uid":"u","node":"east","copy":{"namespace":"ml","uid":"c"}}'}`
	)
	budget := fromYAML[policyv1.PodDisruptionBudget](t,
		`spec: {selector: {matchExpressions: [{key: other, operator: DoesNotExist}]}}, status: {disruptedPods: {evicted: "2026-01-01T00:00:00Z"}}`)
	for name, c := range map[string]struct {
		pod  string
		want []replica
	}{
		"on a real node":    {"spec: {nodeName: real}, " + ready, []replica{{node: "real", healthy: true}}},
		"forwarded":         {"metadata: {uid: u, " + record + "}, spec: {nodeName: east}, " + ready, []replica{{site: east, node: "east", healthy: true}}},
		"yet to be bound":   {"metadata: {uid: u, " + record + "}", []replica{{site: east, node: "east"}}},
		"another's record":  {"metadata: {uid: v, " + record + "}, spec: {nodeName: east}", []replica{{node: "east"}}},
		"a forged record":   {"metadata: {uid: u, " + record + "}, spec: {nodeName: real}", []replica{{node: "real"}}},
		"not ready":         {`status: {conditions: [{type: Ready, status: "False"}]}`, []replica{{}}},
		"being deleted":     {`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, ` + ready, []replica{{}}},
		"about to be":       {"metadata: {name: evicted}, " + ready, []replica{{}}},
		"ended":             {"status: {phase: Failed}", nil},
		"with other labels": {"metadata: {labels: {other: a}}", nil},
		"a shadow": {
			"metadata: {labels: {farnode.dev/shadow: west}, annotations: {farnode.dev/remote-namespace: ml}}, spec: {schedulerName: shadow.farnode.dev}",
			[]replica{{site: west, node: "west", shadow: true}},
		},
	} {
		pod := fromYAML[corev1.Pod](t, c.pod)
		trimPod(pod)
		if got := replicasOf(budget, []*corev1.Pod{pod}); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	if got := selectedBy(&policyv1.PodDisruptionBudget{}, []*corev1.Pod{{}}); got != nil {
		t.Errorf("a budget with no selector covers %v", got)
	}
}

func TestTheHostsCountIsUsedOnlyIfItCanBeTrusted(t *testing.T) {
	const (
		relative = "metadata: {generation: 2}, spec: {maxUnavailable: 1}, status: "
		failed   = "conditions: [{type: DisruptionAllowed, reason: SyncFailed, message: no scale}]"
	)
	shadows := []replica{{shadow: true}, {shadow: true}, {shadow: true}}
	for name, c := range map[string]struct{ budget, want string }{
		"a whole number": {"metadata: {generation: 2}, spec: {minAvailable: 4}", "4 <nil>"},
		"counted":        {relative + "{observedGeneration: 2, expectedPods: 3, desiredHealthy: 2}", "2 <nil>"},
		"a percentage":   {"spec: {minAvailable: 50%}, status: {expectedPods: 9, desiredHealthy: 5}", "5 <nil>"},
		"stale":          {relative + "{observedGeneration: 1, expectedPods: 3, desiredHealthy: 2}", "has not yet worked out"},
		"failed":         {relative + "{observedGeneration: 2, expectedPods: 3, " + failed + "}", "cannot count its pods: no scale"},
		"no controller":  {relative + "{observedGeneration: 2}", "expects no pod"},
		"groups of pods": {relative + "{observedGeneration: 2, expectedPods: 1}", "expects fewer pods"},
	} {
		if got := fmt.Sprint(desiredHealthy(fromYAML[policyv1.PodDisruptionBudget](t, c.budget), shadows)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheCensusHeedsTheStateOfEachNode(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	status := func(ready, reachable string) string {
		return fmt.Sprintf("status: {conditions: [{type: Ready, status: %q}, {type: RemoteReachable, status: %q}]}", ready, reachable)
	}
	inTouch := status("True", "True")
	cordonedAt := func(clock string) string {
		return `spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, timeAdded: "2026-01-01T` + clock + `:00Z"}]}, ` + inTouch
	}
	all, withoutWest := map[site]int32{host: 1, east: 1, west: 1}, map[site]int32{host: 1, east: 1}
	replicas := []replica{
		{node: "real", healthy: true}, {site: east, node: "east", healthy: true}, {site: west, node: "west", healthy: true}, {node: "real"},
	}
	for name, c := range map[string]struct {
		node, is string
		healthy  map[site]int32
		draining int32
		recheck  time.Duration
	}{
		"all is well":          {healthy: all},
		"a link is cut":        {node: "west", is: status("True", "False"), healthy: withoutWest},
		"a farnode is down":    {node: "west", is: status("Unknown", "True"), healthy: withoutWest},
		"a cordon just now":    {node: "real", is: "spec: {unschedulable: true}", healthy: all, draining: 1},
		"a recent cordon":      {node: "real", is: cordonedAt("11:57"), healthy: all, draining: 1, recheck: 7 * time.Minute},
		"an old cordon":        {node: "real", is: cordonedAt("11:50"), healthy: all},
		"an autoscaler":        {node: "real", is: "spec: {taints: [{key: karpenter.sh/disrupted}]}", healthy: all, draining: 1},
		"its own cordon":       {node: "east", is: cordonedAt("11:57"), healthy: all},
		"another node's drain": {node: "west", is: cordonedAt("11:59"), healthy: all, draining: 1, recheck: 9 * time.Minute},
	} {
		node := func(name string) *corev1.Node {
			found := fromYAML[corev1.Node](t, inTouch)
			if name == c.node {
				found = fromYAML[corev1.Node](t, c.is)
			}
			trimNode(found)
			return found
		}
		got, recheck := surveyor{self: east, node: node, now: now}.count(replicas, 2)
		if !maps.Equal(got.healthy, c.healthy) || got.draining != c.draining || recheck != c.recheck {
			t.Errorf("%s: got %+v, changing in %v", name, got, recheck)
		}
	}
}
