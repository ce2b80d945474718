package install

import (
	"os"
	"testing"

	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestFormerWorkIsWhatIsInUseAndNoLongerConfigured(t *testing.T) {
	own, err := os.ReadFile("../../kinds/testdata/released-raycluster.yaml")
	if err != nil {
		t.Fatal(err)
	}
	inUse := marks.InUse{
		Namespaces: []marks.NamespaceInUse{{Name: "ml"}, {Name: "old"}, {Name: "old"}},
		Kinds:      []marks.KindInUse{{Resource: "mpijobs.kubeflow.org"}, {Resource: "toys.example.com", Definition: "["}},
	}
	withOwn := marks.InUse{Kinds: []marks.KindInUse{{Resource: "rayclusters.ray.io", Definition: string(own)}}}
	withoutBuiltin := func(s *Settings) { s.Known, s.Definitions = nil, nil }
	for _, c := range []struct {
		change func(*Settings)
		inUse  marks.InUse
		want   string
	}{
		{func(*Settings) {}, inUse, `the remote namespace "old"`},
		{func(s *Settings) { s.Config.Remote.Namespace = "" }, inUse, ""},
		{func(s *Settings) { s.Definitions = nil }, inUse, `the remote namespace "old", the plugin "mpi"`},
		{withoutBuiltin, withOwn, `the plugin "raycluster"`},
	} {
		settings := planFor(t, "east").Settings
		c.change(&settings)
		if got := settings.Former(c.inUse).String(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestFormerWorkGetsRulesOnlyWhereItIs(t *testing.T) {
	plan := planFor(t, "east")
	plan.Definitions = nil
	former := plan.Former(marks.InUse{Namespaces: []marks.NamespaceInUse{{Name: "old"}}, Kinds: []marks.KindInUse{{Resource: "rayjobs.ray.io"}}})
	for namespace, wantPods := range map[string]bool{"old": true, "ml": false} {
		var rules []rbac.Rule
		for _, r := range former.RemoteRules(plan.Settings) {
			if r.Namespace == namespace {
				rules = append(rules, r)
			}
		}
		roles := plan.Remote(rules)
		pods, ray, other := HasRuleFor(roles, "", "pods"), HasRuleFor(roles, "ray.io", "rayjobs"), HasRuleFor(roles, "kubeflow.org", "tfjobs")
		if pods != wantPods || !ray || other {
			t.Errorf("%s: pods: %t, the dropped kind: %t, another kind: %t", namespace, pods, ray, other)
		}
	}
}
