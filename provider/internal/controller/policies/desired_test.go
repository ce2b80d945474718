package policies

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
)

func TestOnlyAPolicyThatSelectsAnOperatorsObjectsFailsClosed(t *testing.T) {
	o := Options{Policy: placement.NewPolicy(new(config.Default()), nil)}
	for selector, want := range map[string]string{"": "Ignore !farnode.dev/shadow", "by=toy": "Fail by=toy,!farnode.dev/shadow"} {
		d := &kinds.Definition{Children: kinds.Children{Selector: selector}}
		spec := o.childrenPolicy(d).spec
		if got := string(*spec.FailurePolicy) + " " + metav1.FormatLabelSelector(spec.MatchConstraints.ObjectSelector); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := *o.statusPolicy(d).spec.FailurePolicy; got != admissionv1.Ignore {
			t.Errorf("the status policy has %s", got)
		}
	}
}

func TestNoNewJobOfAPluginThatIsTurnedOffIsKeptFromTheHost(t *testing.T) {
	// A user's own plugin may have taken the name of a built-in one that still has jobs.
	on, off := &kinds.Definition{Plugin: "toy"}, &kinds.Definition{Plugin: "toy"}
	o := Options{Policy: placement.NewPolicy(new(config.Default()), nil), Enabled: []*kinds.Definition{on}}
	for plugin, d := range map[string]*kinds.Definition{"on": on, "off": off} {
		variables := o.statusPolicy(d).spec.Variables
		if wantsNone := slices.Contains(variables, admissionv1.Variable{Name: "wanted", Expression: "false"}); wantsNone != (plugin == "off") {
			t.Errorf("plugin %s: got %v", plugin, variables)
		}
	}
}
