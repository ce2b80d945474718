package workload

import (
	"fmt"

	"github.com/farnode/farnode/provider/internal/controller/services"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Network is what the lifecycle needs of the way to the host's Services.
type Network interface {
	// Aliases returns those for a new copy from a host namespace in a remote one. With a fault, the copy must wait.
	Aliases(hostNamespace, remoteNamespace string) ([]translate.HostAlias, error)
	// HostAPI returns the way to the host's API for such a copy, if its account is listed.
	HostAPI(hostNamespace, remoteNamespace string) translate.HostAPI
	// Request has the remote namespace prepared for such a copy.
	Request(hostNamespace string)
	OnReady(func())
	OnNewAlias(func())
}

// readAliases sets r.aliases and r.wayToAPI, and says why a new copy would have to wait.
func (r *reconcile[T]) readAliases() (problem error) {
	if r.Network != nil {
		r.aliases, problem = r.Network.Aliases(r.key.Namespace, r.remoteNamespace())
		r.wayToAPI = r.Network.HostAPI(r.key.Namespace, r.remoteNamespace())
	}
	return problem
}

// warnOfLateAliases tells of the host Services whose names a running copy cannot resolve, since a pod's aliases never change.
func (r *reconcile[T]) warnOfLateAliases() {
	for _, alias := range r.aliases {
		if !r.facts.copy.ended() && !translate.HasHostAlias(r.copy, alias) {
			r.Events.Warn(r.host, "NotReachable", fmt.Sprintf(
				"it started before the host's Service %s had its address on remote %q, so its pods cannot reach that; start it again if they must",
				alias.Service, r.Remote.Name))
		}
	}
}

// warnOfLateAccount tells a running copy that it talks to the remote's API server, though its account is listed by now.
func (r *reconcile[T]) warnOfLateAccount() {
	rules := r.Rules()
	rules.HostAPI = r.wayToAPI
	if !r.facts.copy.ended() && rules.MissesHostAPI(r.kind.definition, r.host, r.copy) {
		r.Events.Warn(r.host, "NotReachable", fmt.Sprintf(
			"it started before the host's API had its address on remote %q for its service account, so its pods cannot reach that; "+
				"start it again if they must", r.Remote.Name))
	}
}

func (r *reconcile[T]) warnOfHostServices(addresses []translate.Address) {
	for _, address := range addresses {
		if !r.Config.Network.Allows(address.Service, r.key.Namespace) && r.Services.StaysOnHost(r.ctx, address.Service, r.workload()) {
			r.Events.Warn(r.host, "HostAddress", fmt.Sprintf(
				"it names the host's Service %s, which remote %q may not reach; "+
					"network.hostServices in farnode's config can open it, or rewrites.addresses replace it", address.Service, r.Remote.Name))
		}
	}
}

func (r *reconcile[T]) workload() services.Workload {
	return services.Workload{Object: r.host, Definition: r.kind.definition}
}

// addOwnServices translates the workload again if it has Services of its own on the remote. Which of them
// it needs is known only from the first translation, and nothing is copied for a workload that this refuses.
func (r *reconcile[T]) addOwnServices() (err error) {
	r.ownServices, err = r.Services.Prepare(r.ctx, r.workload(), r.addresses)
	if err == nil && len(r.ownServices) > 0 {
		r.translated, _, err = r.kind.intake.Translate(r.ctx, r.adaptingRules(), r.host, freshness{seen: r.memory.get(r.host.GetUID()).firstSeen})
	}
	return err
}

// followOwnServices sets r.ownServices for a copy that runs, and tells it of the names that it lacks.
func (r *reconcile[T]) followOwnServices() {
	if !r.facts.copy.ended() {
		r.ownServices = r.Services.Follow(r.workload(), r.copy)
	}
}
