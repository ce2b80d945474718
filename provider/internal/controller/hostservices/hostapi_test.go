package hostservices

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/farnode/farnode/provider/internal/network/gateway"
)

func TestTheStandInForTheHostsAPILeadsToTheProxyWhetherItIsWantedOrNot(t *testing.T) {
	standIn := standInFor(t, hostAPIService)
	ports := readRelayPorts(east, []*corev1.Service{standIn})
	want := gateway.Routes{uint16(standIn.Spec.Ports[0].TargetPort.IntVal): {HostAPI: true}}
	for _, wanted := range [][]*corev1.Service{{hostAPIService}, nil} {
		if diff := cmp.Diff(want, routesFor(ports, wanted, func(string) []*discoveryv1.EndpointSlice { return nil })); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheAPIServersAreReadFromTheirEndpoints(t *testing.T) {
	got := serversIn(fromYAML[[]*discoveryv1.EndpointSlice](t, `[{endpoints: [{addresses: [10.0.0.9]}]},
  {ports: [{port: 6443}], endpoints: [{addresses: [10.0.0.2]}, {addresses: [api.example.com]}, {addresses: [10.0.0.1]}]}]`))
	if want := "[10.0.0.1:6443 10.0.0.2:6443]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
