package hostservices

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
	"github.com/farnode/farnode/provider/internal/translate"
)

var east = marks.Owner{Host: "host-uid", Node: "east"}

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func serviceWith(t *testing.T, name, spec string) *corev1.Service {
	t.Helper()
	return fromYAML[*corev1.Service](t, "{metadata: {namespace: flyte, name: "+name+"}, spec: {"+spec+"}}")
}

func standInFor(t *testing.T, service *corev1.Service, others ...*corev1.Service) *corev1.Service {
	t.Helper()
	standIn, err := newStandIn(east, metav1.OwnerReference{UID: "anchor"}, service, readRelayPorts(east, others))
	if err != nil {
		t.Fatal(err)
	}
	return standIn
}

func TestFarnodeDialsWhatTheServicesNameWouldLeadTo(t *testing.T) {
	endpoints := fromYAML[[]*discoveryv1.EndpointSlice](t, `[
  {ports: [{name: other, port: 1}, {name: web, port: 8080}], endpoints: [
    {addresses: [10.0.0.1], conditions: {ready: true}}, {addresses: [10.0.0.2], conditions: {ready: false}}, {addresses: []}]},
  {ports: [{name: web, port: 9090}], endpoints: [{addresses: ["fd00::3"]}]},
  {endpoints: [{addresses: [10.0.0.4]}]}]`)
	for spec, want := range map[string][]string{
		"clusterIP: 10.96.0.9":                        {"10.96.0.9:80"},
		`clusterIP: "fd00::9"`:                        {"[fd00::9]:80"},
		"type: ExternalName, externalName: a.example": {"a.example:80"},
		"clusterIP: None":                             {"10.0.0.1:8080", "[fd00::3]:9090", "10.0.0.4:80"},
	} {
		port := translate.HostServicePort{Number: 80, Name: "web"}
		if got := addressesOf(serviceWith(t, "s", spec), port, endpoints); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", spec, got)
		}
	}
}

func TestAStandInLeadsToTheRelaysAndIsRewrittenOnlyIfThatChanges(t *testing.T) {
	service := serviceWith(t, "minio", "type: LoadBalancer, selector: {app: a}, ports: [{port: 9000, nodePort: 30000}]")
	standIn := standInFor(t, service)
	if key, ours := east.HostService(standIn); !ours || key != cluster.Key(service) {
		t.Errorf("it reads back as %s and %t", key, ours)
	}
	if diff := cmp.Diff(corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Selector: east.RelaySelector("anchor"),
		Ports: []corev1.ServicePort{{Name: "tcp-9000", Protocol: "TCP", Port: 9000, TargetPort: standIn.Spec.Ports[0].TargetPort}},
	}, standIn.Spec); diff != "" {
		t.Error(diff)
	}
	for name, c := range map[string]struct {
		edit     func(*corev1.ServiceSpec)
		upToDate bool
	}{
		"the remote's defaults": {func(s *corev1.ServiceSpec) { s.ClusterIP, s.SessionAffinity = "10.96.0.9", "None" }, true},
		"an older anchor":       {func(s *corev1.ServiceSpec) { s.Selector = east.RelaySelector("old") }, false},
		"another port":          {func(s *corev1.ServiceSpec) { s.Ports[0].Port++ }, false},
		"the relay's own port":  {func(s *corev1.ServiceSpec) { s.Ports[0].TargetPort = intstr.FromInt32(tunnel.HealthPort) }, false},
	} {
		edited := standIn.DeepCopy()
		c.edit(&edited.Spec)
		if got := isUpToDate(edited, standInFor(t, service, edited)); got != c.upToDate {
			t.Errorf("%s: up to date: %t", name, got)
		}
	}
}

func TestAPortOfTheRelaysKeepsItsMeaningAndHasOnlyOne(t *testing.T) {
	a, b := serviceWith(t, "a", "ports: [{port: 80}]"), serviceWith(t, "b", "ports: [{port: 80}]")
	first, second := standInFor(t, a), standInFor(t, b)
	// This is where b's search starts.
	shared := second.Spec.Ports[0].TargetPort
	first.Spec.Ports[0].TargetPort = shared
	for _, standIns := range [][]*corev1.Service{{first}, {first, second}, {second, first}} {
		ofA, ofB := standInFor(t, a, standIns...).Spec.Ports[0].TargetPort, standInFor(t, b, standIns...).Spec.Ports[0].TargetPort
		if ofA != shared || ofB == shared {
			t.Errorf("a has port %s and b has %s, after a had %s", &ofA, &ofB, &shared)
		}
	}
}

func TestEveryPortOfTheRangeIsUsedBeforeOneIsRefused(t *testing.T) {
	ports := readRelayPorts(east, nil)
	for number := range int32(tunnel.ServicePorts) {
		got, err := ports.assign(servicePort{number: number})
		if err != nil || got < tunnel.FirstServicePort || got >= tunnel.FirstServicePort+tunnel.ServicePorts {
			t.Fatalf("port %d gets %d and %v", number, got, err)
		}
	}
	if got, err := ports.assign(servicePort{number: tunnel.ServicePorts}); err == nil {
		t.Errorf("one more gets %d", got)
	}
}

func TestAPortWhoseServiceOrPortHasGoneStandsForNothing(t *testing.T) {
	minio := standInFor(t, serviceWith(t, "minio", "ports: [{port: 9000}, {port: 9001}]"))
	gone := standInFor(t, serviceWith(t, "gone", "ports: [{port: 80}]"), minio)
	current := serviceWith(t, "minio", "clusterIP: None, ports: [{port: 9000}, {port: 9002}]")
	endpointsOf := func(key string) []*discoveryv1.EndpointSlice {
		return fromYAML[[]*discoveryv1.EndpointSlice](t, fmt.Sprintf("[{endpoints: [{addresses: [%s]}]}]", key))
	}
	target := func(s *corev1.Service, i int) uint16 { return uint16(s.Spec.Ports[i].TargetPort.IntVal) }
	want := gateway.Routes{
		target(minio, 0): {Service: cluster.Key(current), Addresses: []string{"flyte/minio:9000"}},
		target(minio, 1): nil,
		target(gone, 0):  nil,
	}
	got := routesFor(readRelayPorts(east, []*corev1.Service{minio, gone}), []*corev1.Service{current}, endpointsOf)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
