package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// ServiceKind is the kind of a Service's copy, for marks.
const ServiceKind = "Service"

// CheckService refuses a Service whose copy would lead elsewhere than it does.
func CheckService(host *corev1.Service) error {
	if host.Spec.Type == corev1.ServiceTypeExternalName {
		if address, _ := parseAddress(host.Spec.ExternalName, host.Namespace, false); address.Certain {
			return fault.Refuse("it is an alias of the host's Service %s, a name that means another Service on the remote; "+
				"list it in network.hostServices in farnode's config for forwarded pods to reach it", address.Service)
		}
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(host.Spec.Selector)) {
		if isHostKey(key) {
			return fault.Refuse("it selects by the label %s, which stays on the host", key)
		}
	}
	return nil
}

// Service returns the copy of a host Service: a name inside the remote for the copies of its pods.
// It is never exposed, and takes none of the metadata, which could order a load balancer or a DNS record.
func (r Rules) Service(host *corev1.Service) *corev1.Service {
	from := host.Spec.DeepCopy()
	selector := labels.Merge(from.Selector, r.Owner.Labels(kinds.PodKind))
	selector[marks.HostNamespaceLabel] = host.Namespace
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: host.Name, Namespace: r.Namespace(host.Namespace)},
		Spec: corev1.ServiceSpec{
			Selector: selector, Ports: from.Ports, PublishNotReadyAddresses: from.PublishNotReadyAddresses,
			SessionAffinity: from.SessionAffinity, SessionAffinityConfig: from.SessionAffinityConfig,
			InternalTrafficPolicy: from.InternalTrafficPolicy, TrafficDistribution: from.TrafficDistribution,
		},
	}
	if from.ClusterIP == corev1.ClusterIPNone {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	if from.Type == corev1.ServiceTypeExternalName {
		service.Spec = corev1.ServiceSpec{Type: from.Type, ExternalName: from.ExternalName, Ports: from.Ports}
	}
	for i := range service.Spec.Ports {
		service.Spec.Ports[i].NodePort = 0
	}
	service.Annotations = map[string]string{marks.SentAnnotation: marks.Digest(16, service.Spec.String())}
	r.Owner.Stamp(service, ServiceKind, marks.SourceOf(host))
	return service
}
