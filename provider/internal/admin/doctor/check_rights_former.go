package doctor

import (
	"context"
	"slices"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
)

// checkFormerHostRights is about work of a plugin that the config has dropped.
func checkFormerHostRights(ctx context.Context, d *Doctor) []Finding {
	former := install.Former{Definitions: d.Former(install.InUseOn(d.node)).Definitions}
	var wanted []rbac.Rule
	for _, definition := range former.Definitions {
		wanted = append(wanted, rbac.HostKind(d.Owner.Node, definition)...)
	}
	return judgeFormerRights(former, d.reviewHost(ctx, wanted))
}

// checkFormerRemoteRights is about that work too, and about work in a remote namespace that the config has dropped.
func checkFormerRemoteRights(ctx context.Context, d *Doctor) []Finding {
	if d.remote == nil {
		return nil
	}
	former := d.Former(install.InUseOn(d.node))
	wanted := former.RemoteRules(install.Settings{Config: d.Config, Definitions: d.remoteKinds})
	return judgeFormerRights(former, reviewSelf(ctx, d.remote.Core, "remote", d.Owner, wanted))
}

// judgeFormerRights has nothing to say unless a rule is missing.
func judgeFormerRights(former install.Former, reviewed []Finding) []Finding {
	findings := slices.DeleteFunc(reviewed, func(f Finding) bool { return f.Result == OK })
	for i := range findings {
		findings[i].Detail = "an earlier config has left work with " + former.String() + ", and " + findings[i].Detail
	}
	return findings
}
