package cli

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
)

func TestStatusShowsTheNamedNodeOrAll(t *testing.T) {
	both := []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "east"}}, {ObjectMeta: metav1.ObjectMeta{Name: "north"}}}
	for _, c := range []struct {
		nodes      []corev1.Node
		name, want string
	}{
		{both, "", "[east north] <nil>"},
		{both, "north", "[north] <nil>"},
		{both, "eats", `did you mean "east"?`},
		{nil, "", "[] <nil>"},
		{nil, "east", "farnode doctor east says why"},
	} {
		nodes, err := selectNodes(c.nodes, c.name)
		if got := fmt.Sprint(nodeNames(nodes), err); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestUsageIsRoundedAndAnUnknownCapacityIsAQuestionMark(t *testing.T) {
	c := inventory.Cluster{
		Used: corev1.ResourceList{"cpu": resource.MustParse("1500m"), "memory": resource.MustParse("100Mi")},
		Free: corev1.ResourceList{"memory": resource.MustParse("2Gi"), "nvidia.com/gpu": resource.MustParse("4")},
	}
	got := fmt.Sprintln(usageCell(c, "cpu"), usageCell(c, "memory"), extendedResourcesCell(c))
	if want := "1.5/? 0.1Gi/2Gi nvidia.com/gpu=0/4\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheTableHasANetworkColumnOnlyIfSomeNodeHasANetwork(t *testing.T) {
	for want, network := range map[string]corev1.ConditionStatus{"[WAITING PROBLEM] [0 why]": "", "[NETWORK PROBLEM] [False why]": "False"} {
		rows := clusterRows([]inventory.Cluster{{Network: network, Problem: "why"}, {}})
		last := len(rows[0]) - 2
		if got := fmt.Sprint(rows[0][last:], rows[1][last:]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
