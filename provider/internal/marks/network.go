package marks

import (
	"strconv"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds of what the network keeps on the remote, for Owner.Labels.
const (
	RelayKind = "Relay"
	// HostServiceKind is a remote Service that leads, through the relays, to a Service of the host.
	HostServiceKind = "HostService"
)

const (
	// RelayLabel is what such a Service selects the relays by. Its value is a digest of the anchor's UID,
	// which no user of the host can know, and so put on a pod.
	RelayLabel = Prefix + "relay"
	// RelaySpecAnnotation is a digest of a relay's spec, by which one that is out of date is known.
	RelaySpecAnnotation = Prefix + "relay-spec"
	// HostServicesAnnotation lists, on a copy, the host Services that its pods have aliases for: namespace/name=address, with commas.
	HostServicesAnnotation = Prefix + "host-services"

	// HostAPICAAnnotation holds, on a remote pod that is led to the host's API, its file ca.crt.
	HostAPICAAnnotation = Prefix + "host-api-ca"

	// EndpointSliceManager is the value of endpointslice.kubernetes.io/managed-by on farnode's EndpointSlices.
	EndpointSliceManager = "farnode.dev"
)

// HostAPIService is what the stand-in for the host's API leads to. No namespace can have a dot, so it is no Service of the host.
var HostAPIService = types.NamespacedName{Namespace: "farnode.dev", Name: "api"}

// RelaySelector selects the relays that an anchor controls.
func (o Owner) RelaySelector(anchor types.UID) labels.Set {
	return labels.Merge(o.Labels(RelayKind), labels.Set{RelayLabel: Digest(20, string(anchor))})
}

// RelayName names one of the relays of a remote namespace.
func (o Owner) RelayName(number int) string {
	return o.generated("farnode-relay-"+strconv.Itoa(number), "relay")
}

// IsRelay reports whether farnode made a remote pod as a relay. Labels alone would not do, since farnode
// believes what a relay says about the source of a connection, and a user's template can choose labels but no controller.
func (o Owner) IsRelay(pod metav1.Object) bool {
	return o.IsAnchored(pod) && o.Labels(RelayKind).AsSelector().Matches(labels.Set(pod.GetLabels()))
}

// IsAnchored reports whether this owner's anchor is the controller of a remote object.
func (o Owner) IsAnchored(remote metav1.Object) bool {
	controller := metav1.GetControllerOfNoCopy(remote)
	return controller != nil && controller.Kind == "ConfigMap" && controller.Name == o.AnchorName()
}

// HostServiceName names the remote Service that leads to a Service of the host.
func (o Owner) HostServiceName(service types.NamespacedName) string {
	return o.generated("host-"+service.Name, HostServiceKind, service.Namespace, service.Name)
}

// SpareServiceName names the copy of a host Service whose own name is taken on the remote.
func (o Owner) SpareServiceName(service types.NamespacedName) string {
	return o.generated(service.Name, "Service", service.Namespace, service.Name)
}

// EndpointSliceLabels select the EndpointSlices of a node.
func EndpointSliceLabels(node string) labels.Set {
	return labels.Set{discoveryv1.LabelManagedBy: EndpointSliceManager, InstallLabel: node}
}

// EndpointSliceName names the EndpointSlice that leads from a host Service to one pod.
func (o Owner) EndpointSliceName(service string, pod types.UID) string {
	return o.generated(service, "EndpointSlice", service, string(pod))
}

// HostService returns the host Service that a remote one leads to. It is false for one that this owner did not make for that.
func (o Owner) HostService(remote metav1.Object) (types.NamespacedName, bool) {
	source, ours := o.Source(remote, HostServiceKind)
	return source.NamespacedName, ours && remote.GetName() == o.HostServiceName(source.NamespacedName)
}
