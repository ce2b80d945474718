package marks

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InUseAnnotation holds an InUse, as JSON on the virtual node. The leader's Lease repeats its namespaces.
const InUseAnnotation = Prefix + "in-use"

// InUse says where on the remote a node may have work, and of which kinds. An entry outlasts the config
// that made it, until its work has gone.
type InUse struct {
	Namespaces []NamespaceInUse `json:"namespaces,omitempty"`
	Kinds      []KindInUse      `json:"kinds,omitempty"`
}

// NamespaceInUse is a namespace of the remote.
type NamespaceInUse struct {
	Name string `json:"name"`
	// Shared says that it took the work of every host namespace, and not only that of its namesake.
	Shared bool `json:"shared,omitempty"`
	// Resources are those that its anchor lists, for when somebody deletes that.
	Resources []string `json:"resources,omitempty"`
}

// Takes reports whether work of a host namespace can have been sent there.
func (n NamespaceInUse) Takes(hostNamespace string) bool { return n.Shared || n.Name == hostNamespace }

// KindInUse is a kind of custom resource that has been sent to the remote.
type KindInUse struct {
	Plugin string `json:"plugin"`
	// Resource is as in rayjobs.ray.io.
	Resource string `json:"resource"`
	// Definition is the text of a kind definition that is not built in, for when its file is taken away.
	Definition string `json:"definition,omitempty"`
}

// InUseOf returns what a Node has on record. It is the zero InUse if there is nothing that can be read.
func InUseOf(node metav1.Object) InUse {
	var inUse InUse
	if json.Unmarshal([]byte(node.GetAnnotations()[InUseAnnotation]), &inUse) != nil {
		return InUse{}
	}
	return inUse
}

// HasNamespace reports whether a remote namespace is listed.
func (u InUse) HasNamespace(name string) bool {
	return slices.ContainsFunc(u.Namespaces, func(n NamespaceInUse) bool { return n.Name == name })
}

// String returns the value for InUseAnnotation.
func (u InUse) String() string {
	data, _ := json.Marshal(u) // Strings and booleans always encode.
	return string(data)
}
