package hostservices

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Authority is what the controller needs of the CA of the proxy for the host's API.
type Authority interface {
	// PEM returns its certificate, or says why there is none yet.
	PEM() (string, error)
	OnChange(context.Context, func())
}

// hostAPIService has the proxy get its stand-in as a listed Service does. No cluster has such an object.
var hostAPIService = &corev1.Service{
	ObjectMeta: metav1.ObjectMeta{Namespace: marks.HostAPIService.Namespace, Name: marks.HostAPIService.Name},
	Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: translate.HostAPIPort}}},
}

var hostAPIPort = servicePort{marks.HostAPIService, translate.HostAPIPort}

// HostAPI returns the way to the host's API from a remote namespace, for the listed accounts of a host namespace.
func (c *Controller) HostAPI(hostNamespace, namespace string) translate.HostAPI {
	o := c.options
	if !o.Config.Network.ListsAccountIn(hostNamespace) {
		return translate.HostAPI{}
	}
	address, standInErr := c.addressOf(c.standInKey(namespace, hostAPIService), "the host's API")
	ca, caErr := o.HostAPICA.PEM()
	if caErr != nil {
		// This is the reason by which OnReady finds the workloads that wait.
		caErr = fault.Wait(fault.RelayNotReady, "%v", caErr)
	}
	problem := cmp.Or(caErr, c.checkListed(), o.Relays.CheckReady(namespace), standInErr)
	return translate.HostAPI{Address: address, Domain: o.Domain, CA: ca, Problem: problem}
}

func (c *Controller) listsAccounts() bool { return len(c.options.Config.Network.HostAPI) > 0 }

// watchHostAPI follows the proxy's CA, and the endpoints of the host's API server.
func (c *Controller) watchHostAPI(ctx context.Context) {
	c.endpoints.Start(ctx, translate.APIServerService.Namespace)
	c.options.HostAPICA.OnChange(ctx, func() { call(c.onReady) })
	// It may have come since a workload asked.
	call(c.onReady)
}

// HostAPIRoute returns the port of a remote namespace's relays that stands for the host's API, or nil.
// known is false while that is still being read.
func (c *Controller) HostAPIRoute(namespace string) (route *translate.HostAPIRoute, known bool) {
	if !c.listsAccounts() {
		return nil, true
	}
	if c.standIns.State(namespace).Pending() || c.endpoints.State(translate.APIServerService.Namespace).Pending() {
		return nil, false
	}
	port, found := readRelayPorts(c.options.Owner, c.standIns.Indexed(namespace)).of[hostAPIPort]
	if !found {
		return nil, true
	}
	return &translate.HostAPIRoute{RelayPort: int32(port), Servers: serversIn(c.endpoints.Indexed(translate.APIServerService.String()))}, true
}

// serversIn returns the endpoints in a fixed order.
func serversIn(endpoints []*discoveryv1.EndpointSlice) (servers []netip.AddrPort) {
	for _, slice := range endpoints {
		for _, endpoint := range slice.Endpoints {
			for _, text := range endpoint.Addresses {
				if address, err := netip.ParseAddr(text); err == nil && len(slice.Ports) > 0 {
					servers = append(servers, netip.AddrPortFrom(address, uint16(ptr.Deref(slice.Ports[0].Port, 0))))
				}
			}
		}
	}
	slices.SortFunc(servers, netip.AddrPort.Compare)
	return servers
}
