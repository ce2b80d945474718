package rbac

import (
	"slices"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// RemoteFormer returns what work of an earlier config needs on the remote, beyond Remote(c, enabled):
// everything in the namespaces that c has dropped, and the rules of the dropped kinds in those that it has.
func RemoteFormer(c *config.Config, enabled []*kinds.Definition, namespaces []string, dropped []*kinds.Definition) []Rule {
	ofKinds := slices.DeleteFunc(Remote(c, dropped), func(r Rule) bool { return r.Plugin == "" })
	return append(ofKinds, inEach(namespaces, namespacedRules(c, slices.Concat(enabled, dropped)))...)
}
