package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// ServiceKind is the kind of a Service's copy, for marks.
	ServiceKind = "Service"
	// APIService is the Service by which a pod finds its API server.
	APIService = "kubernetes"
)

// IsReservedService reports whether no copy may have a name. A generated one may be a stand-in's. For the others,
// a kubelet would set variables over those that lead every tenant's pods to the API server.
func (r Rules) IsReservedService(name string) bool {
	hidesAPIServer := name == APIService || name == APIService+"-service"
	sharedAndHides := r.SharesNamespace() && hidesAPIServer
	return sharedAndHides || marks.IsGenerated(name)
}

// ServiceTenant returns the host namespace for which this node made a Service of the remote, or "".
// Its owners and its selector still say so when somebody has removed the labels and annotations.
func (r Rules) ServiceTenant(remote *corev1.Service) string {
	source, marked := r.Owner.Source(remote, ServiceKind)
	isClone := source.Name != "" && remote.Name != source.Name && remote.Name != r.Owner.SpareServiceName(source.NamespacedName)
	anchored := r.Owner.IsAnchored(remote)
	// A job can have its operator make a Service with any marks, but cannot choose its controller.
	isOperators := metav1.GetControllerOfNoCopy(remote) != nil && !anchored
	switch {
	case isOperators, isClone:
		return ""
	case marked && source.Namespace != "":
		return source.Namespace
	case anchored || OwnsItself(remote):
		return remote.Spec.Selector[marks.HostNamespaceLabel]
	default:
		return ""
	}
}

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

// SelectedJobLabel returns a key of a Service's selector that has one value on an operator's pod and another on a pod's copy, or "".
// With such a key, the Service's copy leads to only one of the two.
func (r Rules) SelectedJobLabel(host *corev1.Service) string {
	for _, key := range slices.Sorted(maps.Keys(host.Spec.Selector)) {
		if r.isJobLabel(key) {
			return key
		}
	}
	return ""
}

// Service returns the copy of a host Service: a name inside the remote for the copies of its pods, and for an operator's pods
// unless it has a SelectedJobLabel. It is never exposed, and takes none of the metadata, which could order a load balancer or a DNS record.
func (r Rules) Service(host *corev1.Service) *corev1.Service {
	ofCopies := r.podLabels(host.Spec.Selector)
	return r.service(host, labels.Merge(without(ofCopies, r.isJobLabel), r.selectorLabels(ofCopies)))
}

// ServiceOfJobs is Service for one whose SelectedJobLabel is to find an operator's pods.
func (r Rules) ServiceOfJobs(host *corev1.Service) *corev1.Service {
	return r.service(host, host.Spec.Selector)
}

func (r Rules) service(host *corev1.Service, selector labels.Set) *corev1.Service {
	from := host.Spec.DeepCopy()
	if from.Type == corev1.ServiceTypeExternalName {
		// Kubernetes ignores the selector of such a Service, so the copy's only says whose it is.
		selector = nil
	}
	selector = labels.Merge(selector, r.Owner.PodLabels(host.Namespace))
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
		service.Spec = corev1.ServiceSpec{Type: from.Type, ExternalName: from.ExternalName, Selector: selector, Ports: from.Ports}
	}
	for i := range service.Spec.Ports {
		service.Spec.Ports[i].NodePort = 0
	}
	service.Annotations = map[string]string{marks.SentAnnotation: marks.Digest(16, service.Spec.String())}
	r.Owner.Stamp(service, ServiceKind, marks.SourceOf(host))
	return service
}
