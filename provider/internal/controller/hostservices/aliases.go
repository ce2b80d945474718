package hostservices

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/relays"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Aliases returns the aliases for a new copy from a host namespace in a remote one. With a fault, it must wait:
// they would not work on its first request, or some are missing.
func (c *Controller) Aliases(hostNamespace, namespace string) (aliases []translate.HostAlias, problem error) {
	o := c.options
	if problem = o.Relays.CheckRoom(namespace); !o.Config.Network.ListsAnyFor(hostNamespace) {
		return nil, problem
	}
	problem = cmp.Or(problem, c.checkListed())
	for _, service := range c.listedFor(func(key types.NamespacedName) bool { return o.Config.Network.Allows(key, hostNamespace) }) {
		address, err := c.addressOf(c.standInKey(namespace, service), "the host's Service "+cluster.Key(service).String())
		if address != "" {
			aliases = append(aliases, translate.HostAlias{Service: cluster.Key(service), Address: address, Domain: o.Domain})
		}
		problem = cmp.Or(problem, err)
	}
	if len(aliases) > 0 {
		problem = cmp.Or(o.Relays.CheckReady(namespace), problem)
	}
	return aliases, problem
}

// addressOf returns that of a stand-in, if it has one, and a fault until the remote's nodes know it.
func (c *Controller) addressOf(key types.NamespacedName, standsFor string) (address string, problem error) {
	standIn, state := c.standIns.Get(key), c.stateOf(key)
	if standIn != nil {
		address = standIn.Spec.ClusterIP
	}
	if standIn == nil || time.Now().Before(state.settled) {
		problem = fault.Wait(fault.RelayNotReady, "%s has no address in %q on remote %q yet: %s",
			standsFor, key.Namespace, c.options.Remote.Name, cmp.Or(state.problem, "it is being made"))
	}
	return address, problem
}

// Request has a host namespace's remote namespace prepared, if no workload has gone there before.
func (c *Controller) Request(hostNamespace string) {
	namespace := cmp.Or(c.options.Config.Remote.Namespace, hostNamespace)
	if relays.IsInUse(c.options.Remote, c.options.Anchors, namespace) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.requested.Has(namespace) {
		c.requested.Insert(namespace)
		// Each attempt wakes the workloads, which ask again. Without backoff, a namespace that cannot be prepared would spin.
		c.queue.AddRateLimited(namespace)
	}
}

// checkListed returns a fault until the host's listed Services are known.
func (c *Controller) checkListed() error {
	for _, entry := range c.options.Config.Network.HostServices {
		switch state := c.listed.State(entry.Namespace); {
		case state.Listed:
		case state.Err != nil:
			return fault.Wait(fault.HostError, "farnode cannot read the Services of %q on the host: %v", entry.Namespace, state.Err)
		default:
			return fault.Wait(fault.RelayNotReady, "farnode has yet to read the Services of %q on the host", entry.Namespace)
		}
	}
	return nil
}

// listedFor returns the listed Services that allowed picks and that have a port to offer, in a fixed order.
func (c *Controller) listedFor(allowed func(types.NamespacedName) bool) []*corev1.Service {
	services := slices.DeleteFunc(c.listed.List(), func(s *corev1.Service) bool {
		return !allowed(cluster.Key(s)) || len(translate.HostServicePorts(s)) == 0
	})
	slices.SortFunc(services, func(a, b *corev1.Service) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return services
}

func (c *Controller) standInKey(namespace string, service *corev1.Service) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: c.options.Owner.HostServiceName(cluster.Key(service))}
}
