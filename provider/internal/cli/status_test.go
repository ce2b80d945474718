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
	c := inventory.Usage{
		Used: corev1.ResourceList{"cpu": resource.MustParse("1500m"), "memory": resource.MustParse("100Mi")},
		Free: corev1.ResourceList{"memory": resource.MustParse("2Gi"), "nvidia.com/gpu": resource.MustParse("4")},
	}
	got := fmt.Sprintln(usageCell(c, "cpu"), usageCell(c, "memory"), otherResourcesCell(c))
	if want := "1.5/? 0.1Gi/2Gi nvidia.com/gpu=0/4\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheTableHasANetworkColumnOnlyIfSomeNodeHasANetwork(t *testing.T) {
	for want, network := range map[string]corev1.ConditionStatus{"[WAITING PROBLEM] [? why]": "", "[NETWORK PROBLEM] [False why]": "False"} {
		rows := clusterRows([]inventory.Cluster{{Network: network, Problem: "why"}, {}})
		last := len(rows[0]) - 2
		if got := fmt.Sprint(rows[0][last:], rows[1][last:]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOtherResourcesShowOnceTheyRunOut(t *testing.T) {
	amounts := func(pods string) corev1.ResourceList {
		return corev1.ResourceList{"pods": resource.MustParse(pods), "hugepages-2Mi": resource.MustParse("0")}
	}
	for want, u := range map[string]inventory.Usage{
		"": {Used: amounts("2"), Free: amounts("1")}, "pods=2/0": {Used: amounts("2"), Free: amounts("0")}, "pods=?/0": {Free: amounts("0")},
	} {
		if got := otherResourcesCell(u); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheOverviewListsOnlyWorkThatHasAReason(t *testing.T) {
	report := statusReport{Workloads: []inventory.Workload{
		{Name: "well", State: "running"}, {Name: "looping", State: "running", Cause: inventory.Cause{Reason: "CrashLoopBackOff"}},
	}}
	for _, report.isOverview = range []bool{true, false} {
		if got := printed(t, report.print); !strings.Contains(got, "looping") || strings.Contains(got, "well") == report.isOverview {
			t.Errorf("in the overview: %v; got:\n%s", report.isOverview, got)
		}
	}
}
