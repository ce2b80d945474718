package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// checkLeftoverPolicies finds what a plugin leaves when it is turned off by manifests that were rendered away from the host.
func checkLeftoverPolicies(ctx context.Context, d *Doctor) []Finding {
	followed := slices.Concat(d.Definitions, d.Former(install.InUseOn(d.node)).Definitions)
	// The check of the host's operators reads the same list, and reports an error.
	names, _ := d.Host.LeftoverPolicies(ctx, d.Owner.Node, followed)
	return judgeLeftoverPolicies(names)
}

func judgeLeftoverPolicies(names []string) []Finding {
	if len(names) == 0 {
		return nil
	}
	return []Finding{warn(
		"admission policies are left of a plugin that is off; without its CRD, they would refuse all that has the labels of its operator",
		"kubectl delete "+policyResources+" "+strings.Join(names, " "))}
}
