package rbac

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
)

// namespacesFor returns where the rules allow a resource, with "*" for everywhere.
func namespacesFor(resource string, rules []Rule) string {
	var namespaces []string
	for _, r := range rules {
		if slices.Contains(r.Resources, resource) {
			namespaces = append(namespaces, cmp.Or(r.Namespace, "*"))
		}
	}
	return strings.Join(slices.Compact(namespaces), " ")
}

func TestTheHostsRulesFollowTheConfig(t *testing.T) {
	const webhooks, requests = "mutatingwebhookconfigurations", "certificatesigningrequests"
	all := &metav1.LabelSelector{}
	listed := config.Patterns{"a", "b"}
	outbound := config.Config{Network: config.Network{HostServices: []config.HostService{{Namespace: "a", Name: "b"}}}}
	ignored := config.NetworkPolicies{Ignore: true}
	inbound := config.Config{Network: config.Network{Inbound: true}, NetworkPolicies: ignored}
	for name, c := range map[string]struct {
		config         config.Config
		resource, want string
	}{
		"Secrets everywhere":         {config.Config{}, "secrets", "*"},
		"Secrets of a list":          {config.Config{Host: config.Host{Namespaces: listed}}, "secrets", "a b"},
		"Secrets of a pattern":       {config.Config{Host: config.Host{Namespaces: config.Patterns{"a", "b-*"}}}, "secrets", "*"},
		"Secrets of a selector":      {config.Config{Host: config.Host{Namespaces: listed, NamespaceSelector: all}}, "secrets", "*"},
		"no webhook":                 {config.Config{}, webhooks, ""},
		"a webhook":                  {config.Config{Webhook: config.Webhook{Enabled: true}}, webhooks, "*"},
		"a signer":                   {config.Config{}, requests, "*"},
		"a certificate from a file":  {config.Config{KubeletAPI: config.KubeletAPI{CertFile: "a"}}, requests, ""},
		"a self-signed certificate":  {config.Config{KubeletAPI: config.KubeletAPI{SelfSigned: true}}, requests, ""},
		"no network":                 {config.Config{}, "endpointslices", ""},
		"listed Services":            {outbound, "endpointslices", "*"},
		"NetworkPolicies":            {config.Config{}, "networkpolicies", "*"},
		"ignored NetworkPolicies":    {config.Config{NetworkPolicies: ignored}, "networkpolicies", ""},
		"inbound never ignores them": {inbound, "networkpolicies", "*"},
	} {
		if got := namespacesFor(c.resource, Host(&c.config, "own", nil)); got != c.want {
			t.Errorf("%s: %s are allowed in %q, want %q", name, c.resource, got, c.want)
		}
	}
}

func TestARoleInEachNamespaceIsEnoughOnTheRemote(t *testing.T) {
	for name, c := range map[string]struct {
		remote      config.Remote
		pods, nodes string
	}{
		"one namespace":    {config.Remote{Namespace: "a", ReadNodes: true}, "a", ""},
		"two namespaces":   {config.Remote{Namespaces: []string{"a", "b"}, ReadNodes: true}, "a b", ""},
		"the cluster":      {config.Remote{ReadNodes: true}, "*", "*"},
		"no reading nodes": {config.Remote{}, "*", ""},
	} {
		rules := Remote(&config.Config{Remote: c.remote}, nil)
		if pods, nodes := namespacesFor("pods", rules), namespacesFor("nodes", rules); pods != c.pods || nodes != c.nodes {
			t.Errorf("%s: pods in %q and nodes in %q, want %q and %q", name, pods, nodes, c.pods, c.nodes)
		}
	}
}

func TestARoleHoldsEachRuleOfItsNamespaceOnce(t *testing.T) {
	get := rule("batch", "jobs", "get", "")
	if got := PolicyRules([]Rule{get.forPlugin("a"), get.forPlugin("b"), rule("", "pods", "get", "").in("a")}, ""); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestAReviewSplitsRulesByResourceAndVerb(t *testing.T) {
	review := Reviewer(func(_ context.Context, action *authorizationv1.ResourceAttributes) (bool, error) {
		return action.Verb == "get" && action.Subresource == "", nil
	})
	held, missing, err := review.Split(t.Context(), []Rule{rule("batch", "jobs jobs/status", "get update", "")})
	const want = "[get jobs.batch] [update jobs.batch get, update jobs.batch/status] <nil>"
	if got := fmt.Sprint(held, missing, err); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyInboundMayWriteEndpointSlices(t *testing.T) {
	for _, inbound := range []bool{false, true} {
		c := &config.Config{Network: config.Network{HostServices: []config.HostService{{}}, Inbound: inbound}}
		writes := func(r Rule) bool { return r.Resources[0] == "endpointslices" && slices.Contains(r.Verbs, "create") }
		if got := slices.ContainsFunc(Host(c, "own", nil), writes); got != inbound {
			t.Errorf("with inbound %t, it may write them: %t", inbound, got)
		}
	}
}

func TestPortForwardIsOptionalOnlyWithoutTheNetwork(t *testing.T) {
	for _, on := range []bool{false, true} {
		rules := Remote(&config.Config{Network: config.Network{Inbound: on}}, nil)
		at := slices.IndexFunc(rules, func(r Rule) bool { return slices.Contains(r.Resources, "pods/portforward") })
		if rules[at].Optional == on {
			t.Errorf("with the network %t, it is optional: %t", on, rules[at].Optional)
		}
	}
}
