package rbac

import (
	"slices"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// HostKindsOff returns the rules on the host for the known kinds that are not among those that farnode follows.
func HostKindsOff(known, followed []*kinds.Definition) (all []Rule) {
	for _, d := range known {
		if !slices.ContainsFunc(followed, func(f *kinds.Definition) bool { return f.Resource.String() == d.Resource.String() }) {
			all = append(all, HostKindOff(d.Resource)...)
		}
	}
	return all
}

// HostKindOff returns the rules for a kind whose plugin is off. They change nothing, and no job needs them.
func HostKindOff(r kinds.Resource) []Rule {
	return []Rule{
		rule(r.Group, r.Plural, "list watch", "Tell a job that its plugin is off").optional(),
		rule("apiextensions.k8s.io", "customresourcedefinitions", "list watch", "Ask for no such job while the host lacks its CRD").
			named(r.String()).optional(),
	}
}
