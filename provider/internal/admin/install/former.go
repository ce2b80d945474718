package install

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Former is what a node's config has dropped, and its work still needs.
type Former struct {
	// Namespaces are on the remote.
	Namespaces  []string
	Definitions []*kinds.Definition
}

// InUseOn takes nil for a node that the host does not have.
func InUseOn(node *corev1.Node) marks.InUse {
	if node == nil {
		return marks.InUse{}
	}
	return marks.InUseOf(node)
}

// InScope reports whether a remote namespace is among a config's scopes.
func InScope(scopes []string, namespace string) bool {
	return scopes[0] == metav1.NamespaceAll || slices.Contains(scopes, namespace)
}

// Defines reports whether one of the definitions is of a resource, such as rayjobs.ray.io.
func Defines(definitions []*kinds.Definition, resource string) bool {
	return slices.ContainsFunc(definitions, func(d *kinds.Definition) bool { return d.Resource.String() == resource })
}

// KnownWith returns Known, with each kind that is in use and turned off as the node follows it.
func (s Settings) KnownWith(inUse marks.InUse) []*kinds.Definition {
	var recalled []*kinds.Definition
	for _, kind := range inUse.Kinds {
		if Defines(s.Definitions, kind.Resource) {
			continue
		}
		// One that cannot be read stays unknown, as it does to the node.
		definitions, _ := kinds.Recall(kind.Resource, kind.Definition, s.Known)
		recalled = append(recalled, slices.DeleteFunc(definitions, func(d *kinds.Definition) bool { return slices.Contains(s.Known, d) })...)
	}
	isOutranked := func(d *kinds.Definition) bool { return Defines(recalled, d.Resource.String()) }
	return append(slices.DeleteFunc(slices.Clone(s.Known), isOutranked), recalled...)
}

// Former returns the part of what is in use that the settings do not cover.
func (s Settings) Former(inUse marks.InUse) (f Former) {
	for _, namespace := range inUse.Namespaces {
		if namespace.Name != "" && !InScope(s.Config.Remote.Scopes(), namespace.Name) {
			f.Namespaces = append(f.Namespaces, namespace.Name)
		}
	}
	slices.Sort(f.Namespaces)
	f.Namespaces = slices.Compact(f.Namespaces)
	for _, d := range s.KnownWith(inUse) {
		resource := d.Resource.String()
		listed := slices.ContainsFunc(inUse.Kinds, func(k marks.KindInUse) bool { return k.Resource == resource })
		if listed && !Defines(s.Definitions, resource) {
			f.Definitions = append(f.Definitions, d)
		}
	}
	return f
}

// Plugins names those of the definitions, each once.
func (f Former) Plugins() (names []string) {
	for _, d := range f.Definitions {
		names = append(names, d.Plugin)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// RemoteRules returns what the work needs on the remote, beyond what the settings do.
func (f Former) RemoteRules(s Settings) []rbac.Rule {
	return rbac.RemoteFormer(&s.Config, s.Definitions, f.Namespaces, f.Definitions)
}

// String is empty if there is no such work.
func (f Former) String() string {
	var parts []string
	for _, namespace := range f.Namespaces {
		parts = append(parts, fmt.Sprintf("the remote namespace %q", namespace))
	}
	for _, plugin := range f.Plugins() {
		parts = append(parts, fmt.Sprintf("the plugin %q", plugin))
	}
	return strings.Join(parts, ", ")
}

// HasRuleFor reports whether one of the objects is a role that names a resource.
func HasRuleFor(objects []Object, group, resource string) bool {
	names := func(r rbacv1.PolicyRule) bool {
		return slices.Contains(r.APIGroups, group) && slices.Contains(r.Resources, resource)
	}
	return slices.ContainsFunc(objects, func(o Object) bool {
		var role rbacv1.Role
		return runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &role) == nil && slices.ContainsFunc(role.Rules, names)
	})
}
