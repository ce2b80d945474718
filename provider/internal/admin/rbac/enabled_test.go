package rbac

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestNoRuleThatWorkNeedsIsForAKindThatIsOff(t *testing.T) {
	builtin, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	c := new(config.Default())
	for _, on := range builtin {
		enabled := []*kinds.Definition{on}
		for _, rule := range slices.Concat(Host(c, "own", enabled), Remote(c, enabled)) {
			for _, off := range builtin {
				isOn := off.Resource.String() == on.Resource.String()
				isOwner := slices.ContainsFunc(on.PodOwners, func(owner kinds.Resource) bool { return owner.String() == off.Resource.String() })
				onlyTraces := isOwner && slices.Equal(rule.Verbs, []string{"get"})
				named := regexp.MustCompile(`\b` + off.Resource.Plural + `\b`).MatchString(fmt.Sprint(rule.PolicyRule))
				if named && !isOn && !onlyTraces {
					t.Errorf("with only %s on, a rule is for %s: %v", on.Plugin, off.Resource, rule.PolicyRule)
				}
			}
		}
	}
}

func TestAKindThatIsOffMayOnlyBeWatched(t *testing.T) {
	ray := &kinds.Definition{Resource: kinds.Resource{Group: "ray.io", Plural: "rayjobs"}}
	spark := &kinds.Definition{Resource: kinds.Resource{Group: "spark.io", Plural: "apps"}}
	rules := HostKindsOff([]*kinds.Definition{ray, spark}, []*kinds.Definition{ray})
	const want = "[list, watch apps.spark.io list, watch customresourcedefinitions.apiextensions.k8s.io]"
	if got := fmt.Sprint(rules); got != want || slices.ContainsFunc(rules, func(r Rule) bool { return !r.Optional || r.Plugin != "" }) {
		t.Errorf("got %#v, want %s, and none that a job waits for", rules, want)
	}
}
