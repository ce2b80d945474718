package shadow

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/controller/namespaces"
)

// wentWithNamespace reports whether a remote pod is in a deleted namespace that farnode may no longer see.
// Every pod there has been deleted, though no watch will show that any more.
func (c *Controller) wentWithNamespace(key types.NamespacedName) bool {
	return c.options.Node.Namespaces().Of(key.Namespace).Stage == namespaces.ShutOut
}
