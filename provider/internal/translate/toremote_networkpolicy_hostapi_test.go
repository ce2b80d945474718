package translate

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestATwinLetsPodsReachTheProxyOnlyIfItsPolicyLetsThemReachTheHostsAPIServer(t *testing.T) {
	const relayPort, private, public = 20007, "10.0.0.5:6443", "203.0.113.5:443"
	for name, c := range map[string]struct {
		rule, server string
		want         bool
	}{
		"everything":                      {"{}", private, true},
		"everything, with no endpoints":   {"{}", "", true},
		"its address and port":            {"{to: [{ipBlock: {cidr: 10.0.0.5/32}}], ports: [{port: 6443}]}", private, true},
		"its port":                        {"{ports: [{port: 6443}]}", private, true},
		"its port, with no endpoints":     {"{ports: [{port: 6443}]}", "", false},
		"the Service's port":              {"{ports: [{port: 443}]}", private, false},
		"a range with the relay's port":   {"{ports: [{port: 10000, endPort: 30000}]}", private, false},
		"another address":                 {"{to: [{ipBlock: {cidr: 10.0.0.6/32}}]}", private, false},
		"every pod":                       {"{to: [{namespaceSelector: {}}]}", private, false},
		"the internet, with a public one": {"{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}", public, true},
		"all but the server":              {"{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [203.0.113.5/32]}}]}", public, false},
		"all but the server, for all TCP": {"{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [203.0.113.5/32]}}], ports: [{protocol: TCP}]}", public, false},
	} {
		r, route := rulesListing("workflow"), &HostAPIRoute{RelayPort: relayPort}
		if c.server != "" {
			route.Servers = []netip.AddrPort{netip.MustParseAddrPort(c.server)}
		}
		policy := fromYAML[networkingv1.NetworkPolicy](t, "{metadata: {name: p, namespace: team}, spec: {egress: ["+c.rule+"]}}")
		context := PolicyContext{Namespace: "borrowed", NamespaceLabels: func(string) (labels.Set, bool) { return nil, true }}
		without := r.NetworkPolicy(policy, context).Object
		context.HostAPI = route
		twin := r.NetworkPolicy(policy, context)

		reaches := func(twin *networkingv1.NetworkPolicy, protocol corev1.Protocol, port int32) bool {
			return (&twinBuilder{host: twin}).allowsEgress(serverPort{protocol: protocol, number: port}, func(peer policyPeer) bool {
				if peer.IPBlock == nil {
					return Selects(peer.PodSelector, r.Owner.Labels(marks.RelayKind))
				}
				block, relay := must(parseBlock(peer.IPBlock)), netip.MustParsePrefix("10.1.2.3/32")
				return holds(block.cidr, relay) && !anyHolds(block.except, relay)
			})
		}
		checkSame(t, name, reaches(twin.Object, corev1.ProtocolTCP, relayPort), c.want)
		checkSame(t, name+": noted", slices.ContainsFunc(twin.Notes, func(note string) bool { return strings.Contains(note, "host's API") }), !c.want)
		for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP} {
			checkSame(t, name+": another port", reaches(twin.Object, protocol, relayPort+1), reaches(without, protocol, relayPort+1))
		}
		checkSame(t, name+": in a namespace with no listed account", eastRules().NetworkPolicy(policy, context).Object, without)
	}
}
