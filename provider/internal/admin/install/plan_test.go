package install

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func planFor(t *testing.T, node string) Plan {
	t.Helper()
	c := config.Default()
	c.NodeName = node
	c.Remote.Namespace = "ml"
	settings, err := NewSettings(resolve(t, c))
	if err != nil {
		t.Fatal(err)
	}
	return Plan{Namespace: DefaultNamespace, Settings: settings, Choices: DefaultChoices()}
}

func TestThePoliciesAreAppliedFirstAndTheDeploymentLast(t *testing.T) {
	for wantFirst, policies := range map[string]bool{"ValidatingAdmissionPolicy": true, "ServiceAccount": false} {
		plan := planFor(t, "east")
		plan.AdmissionPolicies = policies
		objects := plan.Host()
		if first, last := objects[0], objects[len(objects)-1]; first.GetKind() != wantFirst || last.GetKind() != "Deployment" {
			t.Errorf("the objects run from %s to %s, want %s to a Deployment", first, last, wantFirst)
		}
	}
}

func TestNodesShareOnlyEqualPolicies(t *testing.T) {
	toys := []*kinds.Definition{{Resource: kinds.Resource{Group: "example.com", Plural: "toys"}}}
	for name, c := range map[string]struct {
		change func(*Plan)
		// added are the roles of the policies that the second node adds to the first's.
		added string
	}{
		"equal":               {func(*Plan) {}, ""},
		"other plugins":       {func(p *Plan) { p.Definitions = nil }, ""},
		"a kind of one's own": {func(p *Plan) { p.Definitions = toys }, "record"},
		"inbound":             {func(p *Plan) { p.Config.Network.Inbound = true }, "endpoints"},
		"another namespace":   {func(p *Plan) { p.Namespace = "ops" }, "fence certificate"},
	} {
		for _, sharing := range []Sharing{CommonPolicies, SharedPolicies} {
			east, west := planFor(t, "east"), planFor(t, "west")
			east.Sharing, west.Sharing = sharing, sharing
			c.change(&west)
			var added []string
			first := east.Policies()
			for _, policy := range west.Policies() {
				if !slices.ContainsFunc(first, func(o Object) bool { return o.String() == policy.String() }) {
					added = append(added, strings.Split(policy.GetName(), "-")[2])
				}
			}
			if got := strings.Join(slices.Compact(added), " "); got != c.added {
				t.Errorf("%s, sharing %d: the second node adds %q, want %q", name, sharing, got, c.added)
			}
		}
	}
}

func TestOnlyInboundPutsAPolicyOnEndpointSlices(t *testing.T) {
	for _, inbound := range []bool{false, true} {
		plan := planFor(t, "east")
		plan.Config.Network = config.Network{HostServices: []config.HostService{{}}, Inbound: inbound}
		var printed strings.Builder
		if err := Print(&printed, plan.Policies()...); err != nil || strings.Contains(printed.String(), "endpointslices") != inbound {
			t.Errorf("with inbound %t: %v\n%s", inbound, err, &printed)
		}
	}
}

func TestTheStoredConfigHoldsOnlyWhatDiffersFromTheDefaults(t *testing.T) {
	files := planFor(t, "east").Files
	if got := files[ConfigKey]; got != "apiVersion: farnode.dev/v1alpha1\nkind: Config\nremote:\n  namespace: ml\n" {
		t.Errorf("got:\n%s", got)
	}
	if back, err := readSettings("east", files, nil); err != nil || back.Config.Remote.Namespace != "ml" {
		t.Errorf("it reads back as %+v, %v", back.Config.Remote, err)
	}
}

func TestAConfigThatThePodsCouldNotRunIsRefused(t *testing.T) {
	for want, c := range map[string]config.Config{
		"must be like :8080":     {},
		"metricsAddress must be": {MetricsAddress: "127.0.0.1:8080"},
	} {
		if _, err := NewSettings(resolve(t, c)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnObjectOnTheRemoteIsKnownByItsHostOrElseByItsPlace(t *testing.T) {
	target := &Target{Owner: marks.Owner{Host: "this", Node: "east"}, Plan: planFor(t, "east")}
	for _, c := range []struct {
		host, namespace, name string
		want                  bool
	}{
		{"this", "elsewhere", "a-fix", true},
		{"another", "ml", "remote-farnode-east", false},
		{"", "ml", "remote-farnode-east", true},
		{"", "elsewhere", "remote-farnode-east", false},
		{"", "ml", "a-fix", false},
	} {
		object := objectOf(&corev1.Secret{ObjectMeta: target.meta(c.namespace, c.name)})
		object.Annotate(marks.HostClusterAnnotation, c.host)
		if got := target.ownsOnRemote(object, []string{"ml"}); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func resolve(t *testing.T, c config.Config) config.Resolved {
	t.Helper()
	resolved, err := c.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}
