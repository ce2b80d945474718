package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// HostServicePort is one TCP port at which a host Service answers.
type HostServicePort struct {
	Number int32
	// Name finds the port among a headless Service's endpoints.
	Name string
}

// webPorts stand in for the ports of an ExternalName Service that lists none, as most do.
var webPorts = []HostServicePort{{Number: 80}, {Number: 443}}

func isTCP(p corev1.ServicePort) bool {
	return cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
}

// HostServicePorts returns the ports at which forwarded pods reach a listed Service.
func HostServicePorts(s *corev1.Service) (ports []HostServicePort) {
	if s.Spec.Type == corev1.ServiceTypeExternalName && len(s.Spec.Ports) == 0 {
		return webPorts
	}
	add := func(p HostServicePort) {
		if p.Number > 0 && !slices.ContainsFunc(ports, func(other HostServicePort) bool { return other.Number == p.Number }) {
			ports = append(ports, p)
		}
	}
	tcp := slices.DeleteFunc(slices.Clone(s.Spec.Ports), func(p corev1.ServicePort) bool { return !isTCP(p) })
	if s.Spec.ClusterIP == corev1.ClusterIPNone {
		// Its name resolves to the pods themselves, so clients use the pods' port.
		for _, p := range tcp {
			add(HostServicePort{p.TargetPort.IntVal, p.Name})
		}
	}
	for _, p := range tcp {
		add(HostServicePort{p.Port, p.Name})
	}
	return ports
}

// UnreachablePorts says what of a listed Service cannot work from the remote. It is empty if all can.
func UnreachablePorts(s *corev1.Service) string {
	var others []string
	for _, p := range s.Spec.Ports {
		if !isTCP(p) {
			others = append(others, fmt.Sprintf("%d/%s", p.Port, p.Protocol))
		}
	}
	switch {
	case len(others) > 0:
		return "the network carries only TCP, so forwarded pods cannot reach " + strings.Join(others, ", ")
	case len(s.Spec.Ports) > 0:
		return ""
	case s.Spec.Type == corev1.ServiceTypeExternalName:
		return "it lists no port, so forwarded pods reach only 80 and 443; list the ports in spec.ports for others"
	default:
		return "it lists no port, so forwarded pods cannot reach it; list the ports in spec.ports"
	}
}
