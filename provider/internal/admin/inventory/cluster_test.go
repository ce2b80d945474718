package inventory

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestASummaryShowsTheNetworkAndItsProblemUnlessAWorseOneExplainsIt(t *testing.T) {
	for want, c := range map[string]struct{ ready, reachable, network corev1.ConditionStatus }{
		":":                                  {"True", "True", ""},
		"True:":                              {"True", "True", "True"},
		"False:no relay":                     {"True", "True", "False"},
		"False:no route":                     {"True", "False", "False"},
		"Unknown:no farnode serves the node": {"Unknown", "True", "True"},
		":no farnode serves the node":        {"Unknown", "True", ""},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: c.ready},
			{Type: marks.KubeletAPIReady, Status: corev1.ConditionTrue},
			{Type: marks.RemoteReachable, Status: c.reachable, Message: "no route"},
			{Type: marks.NetworkReady, Status: c.network, Message: "no relay"},
		}}}
		s := summarize(node)
		if got := string(s.Network) + ":" + s.Problem; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASummaryShowsTroubleWithLogs(t *testing.T) {
	for want, c := range map[string]struct{ ready, export, kept corev1.ConditionStatus }{
		":":                                  {"True", "", ""},
		"True:":                              {"True", "True", ""},
		"False:no receiver":                  {"True", "False", ""},
		"Unknown:no farnode serves the node": {"Unknown", "True", ""},
		":disk full":                         {"True", "", "False"},
	} {
		s := summarize(&corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: c.ready},
			{Type: marks.KubeletAPIReady, Status: corev1.ConditionTrue},
			{Type: marks.RemoteReachable, Status: corev1.ConditionTrue},
			{Type: marks.LogExportReady, Status: c.export, Message: "no receiver"},
			{Type: marks.LogsKept, Status: c.kept, Message: "disk full"},
		}}})
		if got := string(s.LogExport) + ":" + s.Problem; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASummaryNamesEachTroubleOnce(t *testing.T) {
	for want, reachable := range map[string]corev1.NodeCondition{
		"ml is deleted; no rayjobs; silent":          {Status: corev1.ConditionTrue},
		"timeout; ml is deleted; no rayjobs; silent": {Status: corev1.ConditionFalse, Message: "timeout"},
		"no Role: ml is deleted; no rayjobs; silent": {Status: corev1.ConditionFalse, Message: "no Role: ml is deleted"},
	} {
		reachable.Type = marks.RemoteReachable
		s := summarize(&corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
			reachable,
			{Type: marks.RemoteNamespaceReady, Status: corev1.ConditionFalse, Message: "ml is deleted"},
			{Type: marks.KindsWatched, Status: corev1.ConditionFalse, Message: "no rayjobs"},
			{Type: marks.HostWatchesCurrent, Status: corev1.ConditionFalse, Message: "silent"},
		}}})
		if s.Problem != want {
			t.Errorf("got %q, want %q", s.Problem, want)
		}
	}
}
