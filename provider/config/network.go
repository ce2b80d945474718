package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Network opens paths between the clusters. HostServices, Inbound or HostAPI starts relay pods on the remote.
type Network struct {
	// HostServices are what forwarded pods may reach on the host. The remote's owner can reach them too.
	HostServices []HostService `json:"hostServices,omitempty"`
	// Inbound lets the host's Services reach forwarded pods and the pods behind shadows.
	Inbound bool `json:"inbound,omitempty"`
	// HostAPI lists whose pods talk to the host's API server. The remote's owner can act as them while such a pod runs.
	HostAPI []HostAccount `json:"hostAPI,omitempty"`
	// HostDomain is the host's cluster domain. The default is what the host's DNS says, or else cluster.local.
	HostDomain string `json:"hostDomain,omitempty"`
	Relay      Relay  `json:"relay"`
}

// HostService lists Services of one host namespace.
type HostService struct {
	Namespace string `json:"namespace"`
	// Name is a pattern, such as minio*.
	Name string `json:"name"`
	// For limits the Services to workloads of these host namespaces. Empty means all that may use the node.
	For Patterns `json:"for,omitempty" needsValue:"true"`
}

// Relay describes the pods on the remote through which the tunnels run.
type Relay struct {
	// Image runs /farnode relay. The default is the image of farnode's own pod.
	Image string `json:"image,omitempty"`
	// Replicas is how many run in each remote namespace that uses the network.
	Replicas int `json:"replicas"`
	// ImagePullSecrets name Secrets in the remote namespace.
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
	// Requests and Limits replace the defaults, resource by resource.
	Requests corev1.ResourceList `json:"requests,omitempty"`
	Limits   corev1.ResourceList `json:"limits,omitempty"`
	// NodeSelector and Tolerations choose among the remote's nodes.
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}

// DefaultDomain is the host's cluster domain if nothing says otherwise.
const DefaultDomain = "cluster.local"

const maxRelays = 16

// Enabled reports whether any relay is needed.
func (n Network) Enabled() bool { return n.Inbound || len(n.HostServices) > 0 || len(n.HostAPI) > 0 }

// Lists reports whether any workload may reach a host Service.
func (n Network) Lists(service types.NamespacedName) bool {
	return slices.ContainsFunc(n.HostServices, func(s HostService) bool { return s.lists(service) })
}

// Allows reports whether the workloads of a host namespace may reach a host Service.
func (n Network) Allows(service types.NamespacedName, hostNamespace string) bool {
	return slices.ContainsFunc(n.HostServices, func(s HostService) bool { return s.lists(service) && s.IsFor(hostNamespace) })
}

// ListsAnyFor reports whether the workloads of a host namespace may reach some host Service.
func (n Network) ListsAnyFor(hostNamespace string) bool {
	return slices.ContainsFunc(n.HostServices, func(s HostService) bool { return s.IsFor(hostNamespace) })
}

// String is the entry as --host-service takes it.
func (s HostService) String() string { return s.Namespace + "/" + s.Name }

func (s HostService) lists(service types.NamespacedName) bool {
	return s.Namespace == service.Namespace && matches(s.Name, service.Name)
}

// IsFor reports whether the workloads of a host namespace may use the entry's Services.
func (s HostService) IsFor(hostNamespace string) bool {
	return len(s.For) == 0 || s.For.Match(hostNamespace)
}

// NeedsRelays reports whether the copies in a remote namespace may use the network.
func (c *Config) NeedsRelays(remoteNamespace string) bool {
	if c.Remote.Namespace != "" {
		return c.Network.Enabled()
	}
	return c.Network.Inbound || c.Network.ListsAnyFor(remoteNamespace) || c.Network.ListsAccountIn(remoteNamespace)
}

// Resources returns what each relay asks for. Three quarters of the memory limit cover the most that one tunnel can hold.
// The rest is for the kernel's socket buffers.
func (r Relay) Resources() corev1.ResourceRequirements {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("512Mi")}
	maps.Copy(requests, r.Requests)
	maps.Copy(limits, r.Limits)
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}

func (n Network) check() error {
	var errs []error
	for i, s := range n.HostServices {
		errs = append(errs, s.check(fmt.Sprintf("network.hostServices[%d]", i)))
	}
	if n.HostDomain != "" {
		errs = append(errs, checkValue("network.hostDomain", n.HostDomain, validation.IsDNS1123Subdomain))
	}
	if n.Enabled() {
		errs = append(errs, n.Relay.check())
	}
	return cmp.Or(errs...)
}

func (s HostService) check(where string) error {
	return cmp.Or(
		require(s.Namespace != "" && s.Name != "", "%s needs a namespace and a name", where),
		checkValue(where+".namespace", s.Namespace, validation.IsDNS1123Label),
		checkPatterns(where+".name", s.Name),
		require(!strings.ContainsAny(s.Name, ".:/"), "%s.name: %q must match a Service's name, with no domain or port", where, s.Name),
		require(!strings.ContainsFunc(s.Name, isNeverInAName), "%s.name: %q matches no Service; want one name in lower case", where, s.Name),
		checkPatterns(where+".for", s.For...),
		require(s.For == nil || len(s.For) > 0, "%s.for is empty; leave it out to allow every namespace", where))
}

func isNeverInAName(r rune) bool {
	return r > unicode.MaxASCII || r == ',' || unicode.IsUpper(r) || unicode.IsSpace(r)
}

// keepEmptyLimits turns a "for" that is null into an empty list, which check refuses. Null is what kustomize makes of a list
// whose items were all commented out, and it must not open the Service to everyone.
func keepEmptyLimits(document map[string]any) {
	network, _ := document["network"].(map[string]any)
	entries, _ := network["hostServices"].([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		if limit, given := fields["for"]; given && limit == nil {
			fields["for"] = []any{}
		}
	}
}

func (r Relay) check() error {
	errs := []error{
		require(r.Replicas >= 1 && r.Replicas <= maxRelays, "network.relay.replicas must be from 1 to %d", maxRelays),
		require(!strings.ContainsFunc(r.Image, unicode.IsSpace), "network.relay.image: %q is not an image", r.Image),
	}
	for _, name := range r.ImagePullSecrets {
		errs = append(errs, checkValue("network.relay.imagePullSecrets", name, validation.IsDNS1123Subdomain))
	}
	for _, key := range slices.Sorted(maps.Keys(r.NodeSelector)) {
		errs = append(errs,
			checkValue("network.relay.nodeSelector", key, content.IsLabelKey),
			checkValue("network.relay.nodeSelector."+key, r.NodeSelector[key], content.IsLabelValue))
	}
	resources := r.Resources()
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		errs = append(errs,
			require(request.Sign() >= 0, "network.relay.requests.%s is negative", name),
			require(!limited || request.Cmp(limit) <= 0, "network.relay: the request for %s, %s, is above its limit, %s", name, &request, &limit))
	}
	return cmp.Or(errs...)
}
