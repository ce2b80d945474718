package hostservices

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/translate"
)

// RelayRoutes returns what the ports of a remote namespace's relays stand for. known is false while that is still being read.
func (c *Controller) RelayRoutes(namespace string) (routes []translate.RelayRoute, known bool) {
	isPending := func(entry config.HostService) bool { return c.listed.State(entry.Namespace).Pending() }
	if c.standIns.State(namespace).Pending() || slices.ContainsFunc(c.options.Config.Network.HostServices, isPending) {
		return nil, false
	}
	ports := readRelayPorts(c.options.Owner, c.standIns.Indexed(namespace))
	for _, service := range c.listed.List() {
		for _, p := range translate.HostServicePorts(service) {
			if relayPort, found := ports.of[servicePort{cluster.Key(service), p.Number}]; found {
				routes = append(routes, translate.RelayRoute{RelayPort: int32(relayPort), Service: service, Port: p})
			}
		}
	}
	return routes, true
}

// OnRelayRoutes adds a function that hears when RelayRoutes or HostAPIRoute may have a new answer. Call it before Run.
func (c *Controller) OnRelayRoutes(f func()) {
	for _, services := range []*cluster.Cache[*corev1.Service]{c.listed, c.standIns} {
		services.OnChange(func(*corev1.Service, bool) { f() })
		services.OnState(f)
	}
	c.endpoints.OnState(f)
	c.endpoints.OnChange(func(slice *discoveryv1.EndpointSlice, _ bool) {
		if serviceOf(slice) == translate.APIServerService {
			f()
		}
	})
}
