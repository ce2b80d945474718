package inbound

import (
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/cluster"
)

func TestAPolicyIsolatesThePodsThatItSelectsInItsDirections(t *testing.T) {
	all := *fromYAML[[]*networkingv1.NetworkPolicy](t, `[
  {metadata: {name: d}, spec: {podSelector: {}, policyTypes: [Ingress], ingress: [{}]}},
  {metadata: {name: c}, spec: {podSelector: {matchLabels: {app: ray}}, policyTypes: [Ingress, Egress]}},
  {metadata: {name: b}, spec: {podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress, Egress]}},
  {metadata: {name: a}, spec: {podSelector: {matchExpressions: [{key: app, operator: Exists}]}, policyTypes: [Egress]}}]`)
	for direction, want := range map[networkingv1.PolicyType]string{"Ingress": "cd", "Egress": "ac"} {
		got := ""
		for _, policy := range isolating(all, headPod(t), direction) {
			got += policy.Name
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", direction, got, want)
		}
	}
}

func TestNoPodIsOpenedWhileThePoliciesAreUnknown(t *testing.T) {
	unread := policies{cache: cluster.NewCache(cluster.CacheOptions[*networkingv1.NetworkPolicy]{})}
	if unread.checkIngress(headPod(t)) == nil {
		t.Error("the pod is opened")
	}
}

func TestAClientsEgressRulesAreReadAsIfThePodRanOnTheHost(t *testing.T) {
	to := destination{pod: headPod(t), namespaceLabels: labels.Set{"tier": "ml"}, address: farnodeAddress, port: 8265}
	const (
		ray = "podSelector: {matchLabels: {app: ray}}"
		db  = "podSelector: {matchLabels: {app: db}}"
		ml  = "namespaceSelector: {matchLabels: {tier: ml}}"
	)
	for _, c := range []struct {
		namespace, rules string
		want             bool
	}{
		{"team", "", false},
		{"other", "{}", true},
		{"team", "{to: [{" + ray + "}]}", true},
		{"team", "{to: [{" + db + "}]}", false},
		{"other", "{to: [{" + ray + "}]}", false},
		{"other", "{to: [{" + ml + "}]}", true},
		{"other", "{to: [{" + ml + ", " + db + "}]}", false},
		{"other", "{to: [{" + db + "}, {" + ml + "}]}", true},
		{"team", "{to: [{namespaceSelector: {matchLabels: {tier: system}}}]}", false},
		{"other", "{to: [{ipBlock: {cidr: 10.0.0.0/8}}]}", true},
		{"team", "{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}", false},
		{"team", "{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}", false},
		{"team", "{ports: [{port: 8265}]}", true},
		{"team", "{ports: [{port: 8264}, {port: 8266}]}", false},
		{"team", "{ports: [{port: 8265, protocol: UDP}]}", false},
		{"team", "{ports: [{protocol: TCP}]}", true},
		{"team", "{ports: [{port: 8000, endPort: 8265}]}", true},
		{"team", "{ports: [{port: web}]}", true},
		{"team", "{ports: [{port: missing}]}", false},
		{"team", "{to: [{" + ray + "}], ports: [{port: 80}]}, {to: [{" + db + "}], ports: [{port: 8265}]}", false},
	} {
		policy := fromYAML[networkingv1.NetworkPolicy](t, "{metadata: {namespace: "+c.namespace+"}, spec: {egress: ["+c.rules+"]}}")
		if got := to.isAllowedBy(policy); got != c.want {
			t.Errorf("in %s, [%s]: got %t", c.namespace, c.rules, got)
		}
	}
}
