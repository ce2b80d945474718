package inbound

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// needsEndpoint is false for a pod that shows its own address, as with remote.routed: the host makes its endpoint itself.
func needsEndpoint(host, remote *corev1.Pod) bool {
	runs := kinds.PodOutcome(host) == kinds.Unfinished && kinds.PodOutcome(remote) == kinds.Unfinished
	return runs && remote.Status.PodIP != "" && host.Status.PodIP == ""
}

func familyOf(address netip.Addr) corev1.IPFamily {
	if address.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// checkService says why a Service cannot lead to a port on farnode's address.
func checkService(service *corev1.Service, address netip.Addr) error {
	switch {
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return errors.New("it is headless, and a forwarded pod has no address on the host for its name to resolve to; give it a cluster IP")
	case !slices.Contains(service.Spec.IPFamilies, familyOf(address)):
		return fmt.Errorf("farnode has an %s address, and the Service has none", familyOf(address))
	case ptr.Deref(service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal:
		return errors.New("its internalTrafficPolicy is Local, and no client on the host shares a node with a forwarded pod")
	default:
		return nil
	}
}

// targetPorts returns the pod's TCP port for each port of a Service, by name, and describes the ports of other protocols.
// As on any node, a named port that the pod lacks is left out.
func targetPorts(service *corev1.Service, pod *corev1.Pod) (targets map[string]uint16, others []string) {
	targets = map[string]uint16{}
	for _, p := range service.Spec.Ports {
		if p.Protocol != corev1.ProtocolTCP {
			others = append(others, fmt.Sprintf("%d/%s", p.Port, p.Protocol))
		} else if number := resolvePort(p.TargetPort, pod); number > 0 {
			targets[p.Name] = uint16(number)
		}
	}
	return targets, others
}

// resolvePort returns zero for a name that no TCP port of the pod has.
func resolvePort(port intstr.IntOrString, pod *corev1.Pod) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, p := range container.Ports {
			if p.Name == port.StrVal && p.Protocol == corev1.ProtocolTCP {
				return p.ContainerPort
			}
		}
	}
	return 0
}

// newSlice returns the EndpointSlice of one pod. Pods cannot share one, since all endpoints of a slice have the same ports.
func newSlice(
	owner marks.Owner, service *corev1.Service, pod *corev1.Pod, address netip.Addr, ports map[string]uint16, reachable bool,
) *discoveryv1.EndpointSlice {
	serving := kinds.IsPodReady(pod)
	terminating := pod.DeletionTimestamp != nil
	ready := serving && !terminating
	if service.Spec.PublishNotReadyAddresses {
		ready = true
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: owner.EndpointSliceName(service.Name, pod.UID),
			Labels:          labels.Merge(marks.EndpointSliceLabels(owner.Node), labels.Set{discoveryv1.LabelServiceName: service.Name}),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID}},
		},
		AddressType: discoveryv1.AddressType(familyOf(address)),
		Endpoints: []discoveryv1.Endpoint{{
			Addresses:  []string{address.String()},
			Conditions: discoveryv1.EndpointConditions{Ready: new(ready && reachable), Serving: new(serving && reachable), Terminating: &terminating},
			TargetRef:  &corev1.ObjectReference{Kind: kinds.PodKind, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		}},
	}
	for _, p := range service.Spec.Ports {
		if port, found := ports[p.Name]; found {
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
				Name: &p.Name, Protocol: &p.Protocol, AppProtocol: p.AppProtocol, Port: new(int32(port)),
			})
		}
	}
	return slice
}

// podOf returns the host pod that one of farnode's slices leads to. For one that somebody has emptied, no pod has the key.
func podOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: cmp.Or(podNameIn(slice), "/"+slice.Name)}
}

func podNameIn(slice *discoveryv1.EndpointSlice) string {
	if len(slice.Endpoints) == 0 || slice.Endpoints[0].TargetRef == nil {
		return ""
	}
	return slice.Endpoints[0].TargetRef.Name
}

func isUpToDate(existing, wanted *discoveryv1.EndpointSlice) bool {
	same := equality.Semantic.DeepEqual
	sameService := same(existing.OwnerReferences, wanted.OwnerReferences) &&
		existing.Labels[discoveryv1.LabelServiceName] == wanted.Labels[discoveryv1.LabelServiceName]
	return sameService && same(existing.Endpoints, wanted.Endpoints) && same(existing.Ports, wanted.Ports)
}
