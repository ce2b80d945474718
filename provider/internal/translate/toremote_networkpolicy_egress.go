package translate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/marks"
)

// RelayRoute is a port of the relays, and the port of a host Service that it stands for.
type RelayRoute struct {
	RelayPort int32
	Service   *corev1.Service
	Port      HostServicePort
}

// serverPort is a port of a pod. Its number or its name may be unknown.
type serverPort struct {
	protocol corev1.Protocol
	number   int32
	name     string
}

// dnsServer is where one distribution of Kubernetes runs its cluster DNS.
type dnsServer struct {
	namespace, label string
	// values has that of the server itself, and then those of the caches in front of it.
	values []string
	port   int32
}

var dnsServers = []dnsServer{
	{namespace: metav1.NamespaceSystem, label: "k8s-app", values: []string{"kube-dns", "node-local-dns"}, port: 53},
	{namespace: "openshift-dns", label: "dns.operator.openshift.io/daemonset-dns", values: []string{"default"}, port: 5353},
}

func (b *twinBuilder) egress() (rules []egressRule) {
	open, closed := b.relayPorts()
	openToAPI, closedToAPI := b.hostAPIPort()
	open, closed = append(open, openToAPI...), slices.Sorted(slices.Values(append(closed, closedToAPI...)))
	for i, rule := range b.host.Spec.Egress {
		to, ports := b.peers(fmt.Sprintf("egress[%d].to", i), rule.To), rule.Ports
		mayReachRelays := len(to) == 0 || slices.ContainsFunc(to, func(peer policyPeer) bool { return peer.IPBlock != nil })
		// A block may have every private address, and so the relays', and still leave out an API server.
		if mayReachRelays && len(closedToAPI) > 0 {
			ports = withTCPRange(ports)
		}
		if mayReachRelays {
			ports = withoutTCPPorts(ports, closed)
		}
		// A rule that has lost all its peers, or all its ports, would allow every one.
		lostPeers, lostPorts := len(to) == 0 && len(rule.To) > 0, len(ports) == 0 && len(rule.Ports) > 0
		if !lostPeers && !lostPorts {
			rules = append(rules, egressRule{To: to, Ports: ports})
		}
	}
	if len(open) > 0 {
		relays := policyPeer{PodSelector: &metav1.LabelSelector{MatchLabels: b.rules.Owner.Labels(marks.RelayKind)}}
		rules = append(rules, egressRule{To: []policyPeer{relays}, Ports: open})
	}
	return append(rules, b.dnsRules()...)
}

// dnsRules let the pods ask the remote's DNS if the policy lets them ask the host's.
func (b *twinBuilder) dnsRules() (rules []egressRule) {
	var protocols []corev1.Protocol
	for _, port := range []serverPort{{protocol: corev1.ProtocolUDP, name: "dns"}, {protocol: corev1.ProtocolTCP, name: "dns-tcp"}} {
		if slices.ContainsFunc(dnsServers, func(server dnsServer) bool { return b.allowsDNS(server, port) }) {
			protocols = append(protocols, port.protocol)
		}
	}
	if len(protocols) == 0 {
		return nil
	}
	b.note("it allows the host's DNS, and so allows the remote's")
	for _, server := range dnsServers {
		pods := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: server.label, Operator: metav1.LabelSelectorOpIn, Values: server.values},
		}}
		rule := egressRule{To: []policyPeer{{NamespaceSelector: namespaceNamed(server.namespace), PodSelector: pods}}}
		for _, protocol := range protocols {
			rule.Ports = append(rule.Ports, portRange(protocol, server.port, server.port))
		}
		rules = append(rules, rule)
	}
	return rules
}

func (b *twinBuilder) allowsDNS(server dnsServer, port serverPort) bool {
	port.number = server.port
	if _, exists := b.NamespaceLabels(server.namespace); !exists {
		return false
	}
	return b.allowsEgress(port, func(peer policyPeer) bool {
		isPod := peer.IPBlock == nil && Selects(peer.PodSelector, labels.Set{server.label: server.values[0]})
		return isPod && b.coversNamespace(peer, server.namespace)
	})
}

// relayPorts returns the ports of the relays that lead to a Service which the policy allows, and in order those that lead to any other.
func (b *twinBuilder) relayPorts() (open []policyPort, closed []int32) {
	unreachable := sets.New[string]()
	for _, route := range slices.SortedFunc(slices.Values(b.Routes), func(a, b RelayRoute) int { return int(a.RelayPort - b.RelayPort) }) {
		service := types.NamespacedName{Namespace: route.Service.Namespace, Name: route.Service.Name}
		switch {
		case !b.rules.Config.Network.Allows(service, b.host.Namespace):
			// farnode refuses these connections itself.
		case b.allowsEgress(route.target(), func(peer policyPeer) bool { return b.coversService(peer, route.Service) }):
			open = append(open, portRange(corev1.ProtocolTCP, route.RelayPort, route.RelayPort))
		default:
			closed = append(closed, route.RelayPort)
			unreachable.Insert(fmt.Sprintf("%s:%d", service, route.Port.Number))
		}
	}
	if unreachable.Len() > 0 {
		b.note("it does not open the way to these host Services, as no rule names their selector and targetPort: %s",
			strings.Join(sets.List(unreachable), ", "))
	}
	return open, closed
}

// target returns the port of the Service's pods, which is what a policy judges.
func (r RelayRoute) target() serverPort {
	target := serverPort{protocol: corev1.ProtocolTCP, number: r.Port.Number}
	at := slices.IndexFunc(r.Service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == r.Port.Name })
	if at >= 0 && r.Service.Spec.Type != corev1.ServiceTypeExternalName {
		port := r.Service.Spec.Ports[at].TargetPort
		target.number, target.name = port.IntVal, port.StrVal
	}
	return target
}

// coversService reports whether a peer takes in every pod that a Service could select.
func (b *twinBuilder) coversService(peer policyPeer, service *corev1.Service) bool {
	if peer.IPBlock != nil {
		block, err := parseBlock(peer.IPBlock)
		return err == nil && block.hasEveryPrivateAddress()
	}
	selector := labels.Set(service.Spec.Selector)
	inDoubt := func(r labels.Requirement) bool { return !selector.Has(r.Key()) || !r.Matches(selector) }
	leadsToPods := len(selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
	return leadsToPods && b.coversNamespace(peer, service.Namespace) && !slices.ContainsFunc(requirementsOf(peer.PodSelector), inDoubt)
}

// allowsEgress reports whether the host's policy has a rule for a port of the pods that isPeer knows.
func (b *twinBuilder) allowsEgress(port serverPort, isPeer func(policyPeer) bool) bool {
	return slices.ContainsFunc(b.host.Spec.Egress, func(rule egressRule) bool {
		toPeer := len(rule.To) == 0 || slices.ContainsFunc(rule.To, isPeer)
		toPort := len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, port.isIn)
		return toPeer && toPort
	})
}

func (s serverPort) isIn(port policyPort) bool {
	switch {
	case ptr.Deref(port.Protocol, corev1.ProtocolTCP) != s.protocol:
		return false
	case port.Port == nil:
		return true
	case port.Port.Type == intstr.String:
		return port.Port.StrVal == s.name
	default:
		return port.Port.IntVal <= s.number && s.number <= ptr.Deref(port.EndPort, port.Port.IntVal)
	}
}

// withoutTCPPorts cuts numbers, which must be in order, out of the ranges that hold them.
func withoutTCPPorts(ports []policyPort, numbers []int32) (kept []policyPort) {
	for _, port := range ports {
		isNumberedTCP := port.Port != nil && port.Port.Type == intstr.Int && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
		if !isNumberedTCP {
			kept = append(kept, port)
			continue
		}
		first, last := port.Port.IntVal, ptr.Deref(port.EndPort, port.Port.IntVal)
		for _, number := range numbers {
			if number < first || number > last {
				continue
			}
			if number > first {
				kept = append(kept, portRange(corev1.ProtocolTCP, first, number-1))
			}
			first = number + 1
		}
		if first <= last {
			kept = append(kept, portRange(corev1.ProtocolTCP, first, last))
		}
	}
	return kept
}

func portRange(protocol corev1.Protocol, first, last int32) policyPort {
	port := policyPort{Protocol: &protocol, Port: new(intstr.FromInt32(first))}
	if last > first {
		port.EndPort = &last
	}
	return port
}
