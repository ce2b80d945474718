package node

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func observedAfter(elapsed time.Duration, unreachable error) observed {
	c := config.Default()
	c.NodeName = "east"
	c.OutageGrace.Duration = time.Hour
	return observed{config: &c, capacity: placement.Readings{}.Capacity(), unreachable: unreachable, fingerprint: "new", now: start.Add(elapsed)}
}

func TestTheNodeStaysReadyUntilTheOutageGraceEnds(t *testing.T) {
	down := errors.New("no route")
	var node *corev1.Node
	for _, step := range []struct {
		elapsed          time.Duration
		unreachable      error
		ready, reachable corev1.ConditionStatus
		taints           int
	}{
		{0, nil, "True", "True", 1},
		{2 * time.Hour, down, "True", "False", 2},
		{3*time.Hour - time.Second, context.DeadlineExceeded, "True", "False", 2},
		{3 * time.Hour, down, "False", "False", 2},
		{4 * time.Hour, nil, "True", "True", 1},
	} {
		node = observedAfter(step.elapsed, step.unreachable).desired(node)
		if got := placement.NodeCondition(node, corev1.NodeReady).Status; got != step.ready {
			t.Errorf("after %s, Ready is %s", step.elapsed, got)
		}
		if got := placement.NodeCondition(node, marks.RemoteReachable).Status; got != step.reachable {
			t.Errorf("after %s, RemoteReachable is %s", step.elapsed, got)
		}
		if len(node.Spec.Taints) != step.taints {
			t.Errorf("after %s, the taints are %v", step.elapsed, node.Spec.Taints)
		}
	}
}

func TestOnlyARemoteThatAnswersIsRecordedAsVerified(t *testing.T) {
	down := errors.New("no route")
	old := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{marks.RemoteAnnotation: "old"}}}
	for name, c := range map[string]struct {
		unreachable error
		last        *corev1.Node
		want        string
	}{
		"it answers":                       {nil, old, "new"},
		"it has never answered":            {down, nil, guard.UnverifiedPrefix + "new"},
		"another has answered before":      {down, old, "old"},
		"the record was taken off by hand": {down, &corev1.Node{}, ""},
	} {
		if got := observedAfter(0, c.unreachable).desired(c.last).Annotations[marks.RemoteAnnotation]; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheNodeIsWrittenOnlyWhenFarnodesPartDiffers(t *testing.T) {
	desired := observedAfter(0, nil).desired(nil)
	for name, c := range map[string]struct {
		edit     func(*corev1.Node)
		upToDate bool
	}{
		"a heartbeat":           {func(n *corev1.Node) { n.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }, true},
		"somebody else's label": {func(n *corev1.Node) { n.Labels["team"] = "ml" }, true},
		"a missing label":       {func(n *corev1.Node) { delete(n.Labels, marks.ClusterLabel) }, false},
		"another fingerprint":   {func(n *corev1.Node) { n.Annotations[marks.RemoteAnnotation] = "old" }, false},
		"an unknown condition":  {func(n *corev1.Node) { n.Status.Conditions[3].Status = corev1.ConditionUnknown }, false},
		"another capacity":      {func(n *corev1.Node) { delete(n.Status.Allocatable, corev1.ResourceCPU) }, false},
		"another port":          {func(n *corev1.Node) { n.Status.DaemonEndpoints.KubeletEndpoint.Port++ }, false},
	} {
		actual := desired.DeepCopy()
		c.edit(actual)
		if got := isUpToDate(actual, desired); got != c.upToDate {
			t.Errorf("%s: up to date: %t", name, got)
		}
	}
}

func TestNetworkReadyFollowsTheRelaysAndOutlastsAReload(t *testing.T) {
	var node *corev1.Node
	for i, step := range []struct {
		network NetworkState
		status  corev1.ConditionStatus
		message string
		written bool
	}{
		{NetworkState{Enabled: true}, "False", "farnode has yet to read the relays", true},
		{NetworkState{Enabled: true, Known: true, Problem: "no image"}, "False", "no image", true},
		{NetworkState{Enabled: true, Known: true}, "True", "each remote namespace in use has a relay", true},
		{NetworkState{Enabled: true}, "True", "each remote namespace in use has a relay", false},
		{NetworkState{}, "", "", true},
		{NetworkState{}, "", "", false},
	} {
		o, last := observedAfter(0, nil), node
		o.network = step.network
		node = o.desired(last)
		if got := placement.NodeCondition(node, marks.NetworkReady); got.Status != step.status || got.Message != step.message {
			t.Errorf("step %d: the condition is %v", i, got)
		}
		if last != nil && isUpToDate(last, node) == step.written {
			t.Errorf("step %d: the node is written: %t", i, !step.written)
		}
		if ready := placement.NodeCondition(node, corev1.NodeReady).Status; ready != corev1.ConditionTrue {
			t.Errorf("step %d: Ready is %s", i, ready)
		}
	}
}

func TestLogExportReadyShowsTheProblemWhileLogsAreExported(t *testing.T) {
	node := observedAfter(0, nil).desired(nil)
	for i, step := range []struct {
		endpoint, problem string
		status            corev1.ConditionStatus
		message           string
	}{
		{"http://collector:4318", "connection refused", "False", "connection refused"},
		{"http://collector:4318", "", "True", "the receiver of logs answers"},
		{"", "", "", ""},
	} {
		o, last := observedAfter(0, nil), node
		c := *o.config
		c.Logs.Export.Endpoint = step.endpoint
		o.config, o.exportProblem = &c, step.problem
		node = o.desired(last)
		if got := placement.NodeCondition(node, marks.LogExportReady); got.Status != step.status || got.Message != step.message {
			t.Errorf("step %d: the condition is %v", i, got)
		}
		if isUpToDate(last, node) {
			t.Errorf("step %d: the node is not written", i)
		}
	}
}

func TestLogsKeptIsOnTheNodeOnlyWhileTheyAreNot(t *testing.T) {
	node := observedAfter(0, nil).desired(nil)
	for _, step := range []struct{ problem, want string }{{"disk full", "False disk full"}, {"", " "}} {
		o, last := observedAfter(0, nil), node
		o.keepProblem = step.problem
		node = o.desired(last)
		if got := placement.NodeCondition(node, marks.LogsKept); string(got.Status)+" "+got.Message != step.want || isUpToDate(last, node) {
			t.Errorf("with the problem %q, the condition is %v, or the node is not written", step.problem, got)
		}
	}
}
