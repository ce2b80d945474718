package translate

import (
	"fmt"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// HostAPIRoute is the port of the relays that stands for the host's API.
type HostAPIRoute struct {
	RelayPort int32
	// Servers are the endpoints of the host's API server, which are what a policy judges. There are none if they cannot be read.
	Servers []netip.AddrPort
}

// hostAPIPort is relayPorts for the host's API.
func (b *twinBuilder) hostAPIPort() (open []policyPort, closed []int32) {
	route := b.HostAPI
	switch {
	case route == nil || !b.rules.Config.Network.ListsAccountIn(b.host.Namespace):
		// farnode refuses these connections itself.
		return nil, nil
	case slices.ContainsFunc(b.host.Spec.Egress, allowsEverything), slices.ContainsFunc(route.Servers, b.allowsServer):
		return []policyPort{portRange(corev1.ProtocolTCP, route.RelayPort, route.RelayPort)}, nil
	}
	why := fmt.Sprintf("no rule has the address and port of an API server: %v", route.Servers)
	if len(route.Servers) == 0 {
		why = "farnode cannot read the EndpointSlices of the Service " + APIServerService.String() + "; farnode doctor prints the missing rules"
	}
	b.note("it does not open the way to the host's API, as %s", why)
	return nil, []int32{route.RelayPort}
}

func allowsEverything(rule egressRule) bool { return len(rule.To) == 0 && len(rule.Ports) == 0 }

// allowsServer goes by addresses alone, since no selector finds an API server.
func (b *twinBuilder) allowsServer(server netip.AddrPort) bool {
	address := netip.PrefixFrom(server.Addr(), server.Addr().BitLen())
	return b.allowsEgress(serverPort{protocol: corev1.ProtocolTCP, number: int32(server.Port())}, func(peer policyPeer) bool {
		if peer.IPBlock == nil {
			return false
		}
		block, err := parseBlock(peer.IPBlock)
		return err == nil && holds(block.cidr, address) && !anyHolds(block.except, address)
	})
}

// withTCPRange writes "every TCP port" as a range, from which one can be cut.
func withTCPRange(ports []policyPort) []policyPort {
	if len(ports) == 0 {
		ports = []policyPort{{Protocol: new(corev1.ProtocolTCP)}, {Protocol: new(corev1.ProtocolUDP)}, {Protocol: new(corev1.ProtocolSCTP)}}
	}
	ports = slices.Clone(ports)
	for i, port := range ports {
		if port.Port == nil && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			ports[i] = portRange(corev1.ProtocolTCP, 1, math.MaxUint16)
		}
	}
	return ports
}
