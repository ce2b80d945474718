package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// kindState is what the two clusters have of one kind.
type kindState struct {
	kind crds.Kind
	// onHost and onRemote are the versions that each serves.
	onHost, onRemote []string
	remoteAsked      bool
	// askedFor is false for a plugin that is on only because all are.
	askedFor bool
	// hostCRD and remoteCRD are nil unless they could be read.
	hostCRD, remoteCRD *kinds.CRD
}

// checkCRDs has a finding for each kind, and one for all those that nobody has or asked for.
func checkCRDs(ctx context.Context, d *Doctor) (findings []Finding) {
	var nowhere []string
	var states []kindState
	for _, kind := range crds.Kinds(d.Definitions) {
		plugin := kind[0].Plugin
		state, err := d.readKind(ctx, kind)
		if kind.Among(state.onRemote) != nil {
			d.remoteKinds = append(d.remoteKinds, kind...)
			d.runsJobs = d.runsJobs || kind.Among(state.onHost) != nil
		}
		served := len(state.onHost) > 0 || len(state.onRemote) > 0
		switch {
		case err != nil:
			findings = append(findings, notChecked(err).named("crd "+plugin))
		case !served && !state.askedFor:
			nowhere = append(nowhere, plugin)
		default:
			findings = append(findings, judgeCRD(state, d.crdFix()).named("crd "+plugin))
			states = append(states, state)
		}
	}
	if len(nowhere) > 0 {
		findings = append(findings, skip("none for the plugins %s", strings.Join(nowhere, ", ")))
	}
	return append(findings, judgeFields(&d.Config, states)...)
}

func (d *Doctor) readKind(ctx context.Context, kind crds.Kind) (s kindState, err error) {
	s = kindState{kind: kind, remoteAsked: d.remote != nil}
	s.askedFor = d.asksFor(kind[0].Plugin)
	s.onHost, err = kind.ServedBy(ctx, &d.Host.Clients)
	// Without a CRD, only the versions are compared, and the findings say so.
	if len(s.onHost) > 0 {
		s.hostCRD, _ = kind.Get(ctx, &d.Host.Clients)
	}
	if err != nil || d.remote == nil {
		return s, err
	}
	s.onRemote, err = kind.ServedBy(ctx, &d.remote.Clients)
	if len(s.onRemote) == 0 {
		return s, err
	}
	// A Role does not let farnode read a CRD, so the user's credentials come first.
	user, _ := d.AsUser()
	s.remoteCRD, _ = kind.Get(ctx, &cmp.Or(user, d.remote).Clients)
	return s, nil
}

// crdFix is how to give the host the remote's CRD.
func (d *Doctor) crdFix() string {
	if d.Installed == nil || d.HelmRelease() != "" {
		return "kubectl apply --server-side -f with the CRD of the remote's operator"
	}
	return "farnode join " + d.Owner.Node + " --install-crds, or --crd-file FILE"
}

func judgeCRD(s kindState, hostFix string) Finding {
	name := s.kind.Name()
	lacking := warn
	if s.askedFor {
		lacking = fail
	}
	if len(s.onHost) == 0 {
		return lacking("the host lacks the CRD "+name, hostFix)
	}
	inUse := s.kind.Among(s.onHost)
	if inUse == nil {
		return fail(fmt.Sprintf("the host serves %s in %v, and farnode knows %s", name, s.onHost, s.kind[0].Resource.Version), hostFix)
	}
	version := inUse.Resource.Version
	switch {
	case !s.remoteAsked:
		return skip("the host serves %s in %s; the remote cannot be asked", name, version)
	case len(s.onRemote) == 0:
		return lacking("the remote lacks the CRD "+name+", so such jobs wait",
			"install its operator on the remote, or leave the plugin out of enabledPlugins")
	case !slices.Contains(s.onRemote, version):
		return fail(fmt.Sprintf("the host uses %s in version %s, and the remote serves only %v", name, version, s.onRemote),
			"install an operator on the remote that has "+version+", or give the host the remote's CRD")
	case s.hostCRD == nil || s.remoteCRD == nil:
		return ok("both serve %s in %s; give --remote-context to compare their fields", name, version)
	}
	if paths := s.remoteCRD.Lacks(s.hostCRD, version); len(paths) > 0 {
		return warn("the remote's CRD is older, and a job that sets these is refused: "+install.FirstFew(paths),
			"upgrade the operator on the remote")
	}
	if paths := s.hostCRD.Lacks(s.remoteCRD, version); len(paths) > 0 {
		return warn("the host's CRD is older, and drops: "+install.FirstFew(paths), hostFix)
	}
	return ok("both serve %s in %s, with the same fields", name, version)
}
