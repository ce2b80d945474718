package join

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestJoinWaitsForTheRelaysOnlyWithTheNetworkOn(t *testing.T) {
	for name, c := range map[string]struct {
		on      bool
		network corev1.NodeCondition
		want    string
	}{
		"off":      {false, corev1.NodeCondition{Status: "False"}, "<nil>"},
		"ready":    {true, corev1.NodeCondition{Status: "True"}, "<nil>"},
		"not yet":  {true, corev1.NodeCondition{}, "NetworkReady is not True"},
		"no image": {true, corev1.NodeCondition{Status: "False", Message: "pod a cannot pull its image"}, "its image give --relay-image"},
	} {
		c.network.Type = marks.NetworkReady
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			c.network, {Type: marks.RemoteReachable, Status: "True"},
			{Type: corev1.NodeReady, Status: "True"}, {Type: marks.KubeletAPIReady, Status: "True"},
		}}}
		settings := &config.Config{KubeletAPI: config.KubeletAPI{Address: "192.0.2.1"}, Network: config.Network{Inbound: c.on}}
		if got := fmt.Sprint(nodeProblem(settings, node, nil)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestJoinSaysWhatTheNetworkOpensAndWhatTheRelaysLack(t *testing.T) {
	listed := []config.HostService{{Namespace: "flyte", Name: "minio*"}}
	for name, c := range map[string]struct {
		network config.Network
		notes   int
		last    string
	}{
		"off":                 {config.Network{}, 0, ""},
		"a private image":     {config.Network{HostServices: listed}, 2, "its pull secrets stay on the host"},
		"an image of its own": {config.Network{HostServices: listed, Relay: config.Relay{Image: "a"}}, 1, "can reach the Services [flyte/minio*]"},
	} {
		plan := install.Plan{Choices: install.Choices{PullSecrets: []string{"pull"}}}
		plan.Config.Network = c.network
		if notes := networkNotes(plan); len(notes) != c.notes || !strings.Contains(fmt.Sprint(notes), c.last) {
			t.Errorf("%s: got %q", name, notes)
		}
	}
}
