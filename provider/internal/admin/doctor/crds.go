package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// checkCRDs returns the definitions of the kinds that the remote serves.
func (d *Doctor) checkCRDs(ctx context.Context) (used []*kinds.Definition) {
	var nowhere []string
	for _, kind := range crds.Kinds(d.Definitions) {
		c := d.check("crd " + kind[0].Plugin)
		onHost, err := kind.ServedBy(ctx, &d.Host.Clients)
		var onRemote []string
		if err == nil && d.remote != nil {
			onRemote, err = kind.ServedBy(ctx, &d.remote.Clients)
		}
		if kind.Among(onRemote) != nil {
			used = append(used, kind...)
		}
		switch {
		case err != nil:
			c.cannot(err)
		case len(onHost)+len(onRemote) == 0 && !d.askedFor(kind):
			nowhere = append(nowhere, kind[0].Plugin)
		default:
			d.compare(ctx, c, kind, onHost, onRemote)
		}
	}
	if len(nowhere) > 0 {
		d.check("crds").skip("none for the plugins %s", strings.Join(nowhere, ", "))
	}
	return used
}

// askedFor is false for a plugin that is on only because all are.
func (d *Doctor) askedFor(kind crds.Kind) bool {
	return d.Config.EnabledPlugins != nil || len(d.Config.RoutesFor(kind[0].Plugin)) > 0
}

func (d *Doctor) compare(ctx context.Context, c check, kind crds.Kind, onHost, onRemote []string) {
	lacking, inUse := c.warn, kind.Among(onHost)
	if d.askedFor(kind) {
		lacking = c.fail
	}
	install := "farnode join " + d.Owner.Node + " --install-crds, or --crd-file FILE"
	if d.Installed == nil || d.Installed.HelmRelease() != "" {
		install = "kubectl apply --server-side -f with the CRD of the remote's operator"
	}
	switch {
	case len(onHost) == 0:
		lacking("the host lacks the CRD "+kind.Name(), install)
	case inUse == nil:
		c.fail(fmt.Sprintf("the host serves %s in %v, and farnode knows %s", kind.Name(), onHost, kind[0].Resource.Version), install)
	case d.remote == nil:
		c.skip("the host serves %s in %s; the remote cannot be asked", kind.Name(), inUse.Resource.Version)
	case len(onRemote) == 0:
		lacking("the remote lacks the CRD "+kind.Name()+", so such jobs wait", "install its operator on the remote, or leave the plugin out of enabledPlugins")
	case !slices.Contains(onRemote, inUse.Resource.Version):
		c.fail(fmt.Sprintf("the host uses %s in version %s, and the remote serves only %v", kind.Name(), inUse.Resource.Version, onRemote),
			"install an operator on the remote that has "+inUse.Resource.Version+", or give the host the remote's CRD")
	default:
		d.compareFields(ctx, c, kind, inUse.Resource.Version, install)
	}
}

func (d *Doctor) compareFields(ctx context.Context, c check, kind crds.Kind, version, install string) {
	// A Role does not let farnode read a CRD.
	remote, _ := d.AsUser()
	if remote == nil {
		remote = d.remote
	}
	ours, _ := kind.Get(ctx, &d.Host.Clients)
	theirs, _ := kind.Get(ctx, &remote.Clients)
	if ours == nil || theirs == nil {
		c.ok("both serve %s in %s; give --remote-context to compare their fields", kind.Name(), version)
	} else if fields := theirs.Lacks(ours, version); len(fields) > 0 {
		c.warn("the remote's CRD is older, and a job that sets these is refused: "+crds.Few(fields), "upgrade the operator on the remote")
	} else if fields := ours.Lacks(theirs, version); len(fields) > 0 {
		c.warn("the host's CRD is older, and drops: "+crds.Few(fields), install)
	} else {
		c.ok("both serve %s in %s, with the same fields", kind.Name(), version)
	}
}
