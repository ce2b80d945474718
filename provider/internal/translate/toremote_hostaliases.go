package translate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// HostAlias gives the names of a host Service an address on the remote: that of its stand-in, or of its copy.
type HostAlias struct {
	Service types.NamespacedName
	Address string
	// Domain is the host's cluster domain.
	Domain string
	// InDNS says that the remote's DNS answers for the Service's short name, which then needs no alias.
	InDNS bool
}

// String is the alias as marks.HostServicesAnnotation holds it.
func (a HostAlias) String() string { return a.Service.String() + "=" + a.Address }

// names are all the spellings that would resolve for a pod of a host namespace.
func (a HostAlias) names(hostNamespace string) []string {
	qualified := a.Service.Name + "." + a.Service.Namespace
	names := []string{qualified, qualified + ".svc", qualified + ".svc." + a.Domain}
	if a.Service.Namespace == hostNamespace && !a.InDNS {
		names = append(names, a.Service.Name)
	}
	return names
}

func (r Rules) aliases() []HostAlias {
	aliases := slices.Clip(r.HostAliases)
	for _, s := range r.OwnServices {
		if s.Address != "" {
			aliases = append(aliases, s.HostAlias)
		}
	}
	return aliases
}

func (r Rules) addHostAliases(spec *corev1.PodSpec, hostNamespace string) {
	addAliases(spec, hostNamespace, r.aliases()...)
}

// addAliases leaves alone a name that the pod has an alias for already, since that wins on the host too.
func addAliases(spec *corev1.PodSpec, hostNamespace string, aliases ...HostAlias) {
	own := slices.Clone(spec.HostAliases)
	isOwn := func(name string) bool {
		return slices.ContainsFunc(own, func(alias corev1.HostAlias) bool { return slices.Contains(alias.Hostnames, name) })
	}
	for _, alias := range aliases {
		names := slices.DeleteFunc(alias.names(hostNamespace), isOwn)
		// The address is the list's key, and several names can have NoAddress.
		at := slices.IndexFunc(spec.HostAliases, func(other corev1.HostAlias) bool { return other.IP == alias.Address })
		if at >= 0 {
			spec.HostAliases[at].Hostnames = append(spec.HostAliases[at].Hostnames, names...)
		} else if len(names) > 0 {
			spec.HostAliases = append(spec.HostAliases, corev1.HostAlias{IP: alias.Address, Hostnames: names})
		}
	}
}

// withHostAliases is addHostAliases for every pod spec of a custom resource.
func (r Rules) withHostAliases(d *kinds.Definition, copied map[string]any, hostNamespace string) (map[string]any, error) {
	if len(r.aliases()) == 0 {
		return copied, nil
	}
	return PatchPodSpecs(d, copied, func(spec map[string]any) (edited map[string]any, err error) {
		part := podPart{where: "the pod spec", spec: spec, write: func(spec map[string]any) { edited = spec }}
		err = part.edit(func(typed *corev1.PodSpec) { r.addHostAliases(typed, hostNamespace) })
		return edited, err
	})
}

// noteAliases records on a copy which aliases it has, since its pods can never get others.
func noteAliases(copied metav1.Object, aliases ...HostAlias) {
	entries := notedAliases(copied)
	for _, alias := range aliases {
		if !slices.Contains(entries, alias.String()) {
			entries = append(entries, alias.String())
		}
	}
	if len(entries) > 0 {
		copied.SetAnnotations(labels.Merge(copied.GetAnnotations(), labels.Set{marks.HostServicesAnnotation: strings.Join(entries, ",")}))
	}
}

func notedAliases(copied metav1.Object) []string {
	return strings.FieldsFunc(copied.GetAnnotations()[marks.HostServicesAnnotation], func(r rune) bool { return r == ',' })
}

// HasHostAlias reports whether a copy was made with an alias.
func HasHostAlias(copied metav1.Object, alias HostAlias) bool {
	return slices.Contains(notedAliases(copied), alias.String())
}
