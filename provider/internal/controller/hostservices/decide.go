package hostservices

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
	"github.com/farnode/farnode/provider/internal/translate"
)

func isHeadless(s *corev1.Service) bool { return s.Spec.ClusterIP == corev1.ClusterIPNone }

// addressesOf returns what farnode dials for a port. All of it comes from the host's objects.
func addressesOf(s *corev1.Service, p translate.HostServicePort, endpoints []*discoveryv1.EndpointSlice) (addresses []string) {
	at := func(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
	switch {
	case s.Spec.Type == corev1.ServiceTypeExternalName:
		return []string{at(s.Spec.ExternalName, p.Number)}
	case !isHeadless(s):
		return []string{at(s.Spec.ClusterIP, p.Number)}
	}
	for _, slice := range endpoints {
		number := p.Number
		if i := slices.IndexFunc(slice.Ports, func(e discoveryv1.EndpointPort) bool { return ptr.Deref(e.Name, "") == p.Name }); i >= 0 {
			number = ptr.Deref(slice.Ports[i].Port, number)
		}
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) && len(endpoint.Addresses) > 0 {
				addresses = append(addresses, at(endpoint.Addresses[0], number))
			}
		}
	}
	return addresses
}

// servicePort is one port of one host Service.
type servicePort struct {
	service types.NamespacedName
	number  int32
}

// relayPorts says which port of the relays stands for which port of a host Service, in one remote namespace.
// The stand-ins' targetPorts are its only store.
type relayPorts struct {
	of    map[servicePort]uint16
	taken sets.Set[uint16]
}

func readRelayPorts(owner marks.Owner, standIns []*corev1.Service) relayPorts {
	ports := relayPorts{map[servicePort]uint16{}, sets.New[uint16]()}
	for _, standIn := range slices.SortedFunc(slices.Values(standIns), func(a, b *corev1.Service) int { return cmp.Compare(a.Name, b.Name) }) {
		service, _ := owner.HostService(standIn)
		for _, p := range standIn.Spec.Ports {
			target := p.TargetPort.IntVal
			inRange := target >= tunnel.FirstServicePort && target < tunnel.FirstServicePort+tunnel.ServicePorts
			if inRange && !ports.taken.Has(uint16(target)) {
				ports.of[servicePort{service, p.Port}] = uint16(target)
				ports.taken.Insert(uint16(target))
			}
		}
	}
	return ports
}

// assign starts its search at a hash. So a port that has just been given up, and that a node may still send to, is not the next one used.
func (r relayPorts) assign(p servicePort) (uint16, error) {
	if port, found := r.of[p]; found {
		return port, nil
	}
	start := crc32.ChecksumIEEE(fmt.Appendf(nil, "%s:%d", p.service, p.number)) % tunnel.ServicePorts
	for i := range uint32(tunnel.ServicePorts) {
		if port := uint16(tunnel.FirstServicePort + (start+i)%tunnel.ServicePorts); !r.taken.Has(port) {
			r.of[p] = port
			r.taken.Insert(port)
			return port, nil
		}
	}
	return 0, fault.Wait(fault.RelayNotReady, "network.hostServices lists more than the limit of %d ports", tunnel.ServicePorts)
}

// newStandIn returns the remote Service for a host Service, and assigns its ports.
func newStandIn(owner marks.Owner, anchor metav1.OwnerReference, service *corev1.Service, ports relayPorts) (*corev1.Service, error) {
	key := cluster.Key(service)
	standIn := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: owner.HostServiceName(key)},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, Selector: owner.RelaySelector(anchor.UID)},
	}
	// Running pods know its address, so it has no owner to go with, and no UID of a source: that Service may be made again.
	owner.Stamp(standIn, marks.HostServiceKind, marks.Source{NamespacedName: key})
	for _, p := range translate.HostServicePorts(service) {
		target, err := ports.assign(servicePort{key, p.Number})
		if err != nil {
			return nil, err
		}
		standIn.Spec.Ports = append(standIn.Spec.Ports, corev1.ServicePort{
			// The prefix tells a mesh not to look into the bytes.
			Name: fmt.Sprintf("tcp-%d", p.Number), Protocol: corev1.ProtocolTCP, Port: p.Number, TargetPort: intstr.FromInt32(int32(target)),
		})
	}
	return standIn, nil
}

func isUpToDate(standIn, wanted *corev1.Service) bool {
	sameRelays := maps.Equal(standIn.Spec.Selector, wanted.Spec.Selector)
	return sameRelays && isPlain(standIn.Spec) && metav1.GetControllerOfNoCopy(standIn) == nil && slices.EqualFunc(standIn.Spec.Ports, wanted.Spec.Ports,
		func(a, b corev1.ServicePort) bool {
			return a.Port == b.Port && a.TargetPort == b.TargetPort && a.Protocol == b.Protocol
		})
}

// isPlain reports whether a Service is open to the remote's pods alone, and leads each of them to a relay that is Ready.
func isPlain(spec corev1.ServiceSpec) bool {
	isExposed := spec.Type != corev1.ServiceTypeClusterIP || len(spec.ExternalIPs) > 0
	isNodeLocal := ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal
	return !isExposed && !isNodeLocal && !spec.PublishNotReadyAddresses
}

// routesFor returns what each port of the relays stands for. One whose Service or port has gone stands for nothing.
func routesFor(ports relayPorts, services []*corev1.Service, endpointsOf func(indexKey string) []*discoveryv1.EndpointSlice) gateway.Routes {
	routes := gateway.Routes{}
	for port := range ports.taken {
		routes[port] = nil
	}
	for _, service := range services {
		key := cluster.Key(service)
		for _, p := range translate.HostServicePorts(service) {
			if port, found := ports.of[servicePort{key, p.Number}]; found {
				routes[port] = &gateway.Route{Service: key, Addresses: addressesOf(service, p, endpointsOf(key.String()))}
			}
		}
	}
	// It stays when no account is listed any more, so that the proxy can say why it refuses.
	if port, found := ports.of[hostAPIPort]; found {
		routes[port] = &gateway.Route{HostAPI: true}
	}
	return routes
}
