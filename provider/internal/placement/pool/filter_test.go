package pool

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

func TestWhetherAMemberHasTheLabels(t *testing.T) {
	east := member("east", 1, 1, labelled("tier", "own"), func(m *Member) {
		m.Machines.Labels = map[string][]string{"model": {"a100", "t4"}, "memory": {"40"}}
	})
	p := poolOf(east, member("west", 1, 1))
	for text, want := range map[string]match{
		"tier In own": matched, "tier In rented": mismatched, "tier NotIn own": mismatched, "tier DoesNotExist": mismatched,
		"model In h100 t4": matched, "model In h100": mismatched, "model Exists": matched, "model NotIn t4": matched,
		"model NotIn t4 a100": unknown, "memory Gt 32": matched, "memory Gt 40": mismatched, "memory Lt 80": matched, "model Gt 1": mismatched,
		"rack In 7": unknown, "rack Exists": unknown, "rack NotIn 7": matched,
		"farnode.dev/cluster In east": matched, "farnode.dev/cluster In west": mismatched, "farnode.dev/other Exists": mismatched,
		"kubernetes.io/hostname In east": matched, "kubernetes.io/hostname In west": mismatched, "kubernetes.io/hostname In a-machine": unknown,
		"kubernetes.io/hostname NotIn west": matched, "type In gpu": unknown,
		"tier In rented|model In t4": matched, "tier In rented|rack In 7": unknown,
	} {
		if got := p.selects(east, pod("p", 0, requiring(strings.Split(text, "|")...)).Specs).match; got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}

func TestWhatAMemberLacks(t *testing.T) {
	taint := corev1.Taint{Key: "repair", Effect: corev1.TaintEffectNoSchedule}
	tainted := member("east", 0, 4, func(m *Member) { m.Taints = []corev1.Taint{taint} })
	tolerant := func(r *Request) { r.Tolerations = []corev1.Toleration{{Key: "repair"}} }
	unselected := func(r *Request) { r.Specs = nil }
	for name, c := range map[string]struct {
		member  Member
		request Request
		want    string
	}{
		"being full is no lack":  {member("east", 0, 4), pod("p", 4), ""},
		"being too small is":     {member("east", 4, 4, from(placement.FromQuota)), pod("p", 5), "has too little nvidia.com/gpu: it needs 5, and the remote's quota is 4"},
		"nodes without a device": {member("east", 0, 0, from(placement.FromNodes), func(m *Member) { m.Room = nil }), pod("p", 1), "has too little nvidia.com/gpu"},
		"a renamed device":       {member("east", 4, 4, func(m *Member) { m.Renames = Renames{"amd.com/gpu": gpu} }), pod("p", 0, func(r *Request) { r.Demand["amd.com/gpu"] = 5 }), "has too little nvidia.com/gpu"},
		"a label":                {member("east", 4, 4, labelled("model", "t4")), pod("p", 1, selecting("model", "h100")), "has no node with model=h100"},
		"a plugin":               {member("east", 4, 4, func(m *Member) { m.Kinds = nil }), pod("p", 1, asJob), "has no plugin for rayjobs.ray.io"},
		"a route":                {member("east", 4, 4), pod("p", 1, asJob, unselected), "is not selected"},
		"which another has":      {member("east", 4, 4, func(m *Member) { m.Routes = map[string]string{rayJobs: "all"} }), pod("p", 1, asJob, unselected), ""},
		"a taint":                {tainted, pod("p", 1), "has the taint repair"},
		"which a pod tolerates":  {tainted, pod("p", 1, tolerant), ""},
		"its own word":           {member("east", 4, 4), pod("p", 1, declinedBy("east", marks.Decline{Why: "no hostPath"})), "says: no hostPath"},
	} {
		got := poolOf(c.member).Lack(c.member, c.request.Workload)
		if !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAWaitNamesEachMemberAndNoAmountThatChanges(t *testing.T) {
	explain := func(free int64, gpus int64) *fault.Fault {
		cordoned := member("north", 8, 8, func(m *Member) { m.Closed = "is cordoned" })
		return poolOf(member("east", free, 4), cordoned, member("west", 2, 2)).Explain(pod("p", gpus).Workload)
	}
	for reason, problem := range map[fault.Reason]*fault.Fault{fault.NoRoom: explain(1, 3), fault.NoMember: explain(1, 5)} {
		for _, name := range []string{"east", "north is cordoned", "west has too little"} {
			if problem.Reason != reason || !strings.Contains(problem.Message, name) {
				t.Errorf("got %s: %s; want %s, and %q", problem.Reason, problem.Message, reason, name)
			}
		}
	}
	if explain(1, 3).Message != explain(2, 3).Message {
		t.Error("the message changes with what is free")
	}
}

func TestOnlyTheLastRefusalIsThePools(t *testing.T) {
	refusal := marks.Decline{Why: "no", Refused: true}
	p := poolOf(member("east", 1, 1), member("north", 1, 1, func(m *Member) { m.Kinds = nil }), member("west", 1, 1))
	for name, c := range map[string]struct {
		request Request
		want    bool
	}{
		"another has said nothing": {pod("p", 1, declinedBy("west", refusal)), false},
		"another only waits":       {pod("p", 1, declinedBy("west", refusal), declinedBy("north", marks.Decline{Why: "later"})), false},
		"all have refused":         {pod("p", 1, declinedBy("west", refusal), declinedBy("north", refusal)), true},
		"a node outside the pool could run it": {
			pod("p", 1, declinedBy("west", refusal), noSelector, requiring(marks.ClusterLabel+" In east west far")), false,
		},
		"only members could":                {pod("p", 1, declinedBy("west", refusal), noSelector, requiring(marks.ClusterLabel+" In east west")), true},
		"the rest would never see its kind": {pod("p", 1, asJob, declinedBy("west", refusal)), true},
	} {
		if got := p.OthersRefuse("east", c.request.Workload); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAGroupThatIsScaledToZeroIsTriedOnlyIfNoMemberHasItsLabels(t *testing.T) {
	withModel := func(model string) func(*Member) {
		return func(m *Member) { m.Machines = Machines{InCloud: true, Labels: map[string][]string{"model": {model}}} }
	}
	east, w := member("east", 4, 4, withModel("t4")), pod("p", 1, selecting("model", "h100")).Workload
	if lack := poolOf(east, member("west", 0, 4, withModel("t4"))).Lack(east, w); lack != "" {
		t.Errorf("east %s", lack)
	}
	if poolOf(east, member("west", 0, 4, withModel("h100"))).Lack(east, w) == "" {
		t.Error("east takes what west is known to have")
	}
}

func TestOnlyMembersWithTheSameRoutesShareARoutedJob(t *testing.T) {
	routing := func(digest string) func(*Member) {
		return func(m *Member) { m.Routes = map[string]string{rayJobs: digest} }
	}
	p := poolOf(member("a", 1, 1, routing("x")), member("b", 1, 1, routing("x")), member("c", 1, 1, routing("y")))
	if rivals := p.SeenBy("a").rivals(pod("p", 1, asJob, noSelector).Workload); len(rivals) != 2 || rivals[1].Name != "b" {
		t.Errorf("got %v", rivals)
	}
}
