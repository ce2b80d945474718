package inbound

import (
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

var (
	east           = marks.Owner{Host: "host-uid", Node: "east"}
	farnodeAddress = netip.MustParseAddr("10.0.0.5")
)

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func headPod(t *testing.T) *corev1.Pod {
	return fromYAML[corev1.Pod](t, `{metadata: {namespace: team, name: head, uid: pod-uid, labels: {app: ray}}, spec: {
  containers: [{ports: [{name: web, containerPort: 8265, protocol: TCP}, {name: dns, containerPort: 53, protocol: UDP}]}],
  initContainers: [{ports: [{name: sidecar, containerPort: 9000, protocol: TCP}]}]},
  status: {conditions: [{type: Ready, status: "True"}]}}`)
}

func dashboard(t *testing.T) *corev1.Service {
	return fromYAML[corev1.Service](t, `{metadata: {namespace: team, name: ray, uid: service-uid}, spec: {ports: [
  {name: a, port: 80, targetPort: web, protocol: TCP, appProtocol: http}, {name: b, port: 81, targetPort: 7000, protocol: TCP},
  {name: c, port: 82, targetPort: sidecar, protocol: TCP}, {name: d, port: 83, targetPort: dns, protocol: TCP},
  {name: e, port: 53, targetPort: dns, protocol: UDP}]}}`)
}

func TestOnlyARunningPodWithNoAddressOnTheHostNeedsAnEndpoint(t *testing.T) {
	for _, c := range []struct {
		host, remote string
		want         bool
	}{
		{"{}", "{podIP: 10.1.0.1}", true},
		{"{}", "{}", false},
		{"{podIP: 10.1.0.1}", "{podIP: 10.1.0.1}", false},
		{"{phase: Failed}", "{podIP: 10.1.0.1}", false},
		{"{}", "{phase: Succeeded, podIP: 10.1.0.1}", false},
	} {
		if got := needsEndpoint(fromYAML[corev1.Pod](t, "status: "+c.host), fromYAML[corev1.Pod](t, "status: "+c.remote)); got != c.want {
			t.Errorf("%s and %s: got %t", c.host, c.remote, got)
		}
	}
}

func TestAServiceThatCannotLeadToFarnodeIsToldWhy(t *testing.T) {
	for spec, want := range map[string]string{
		"{ipFamilies: [IPv6, IPv4], internalTrafficPolicy: Cluster}": "<nil>",
		"{ipFamilies: [IPv4], clusterIP: None}":                      "headless",
		"{ipFamilies: [IPv6]}":                                       "an IPv4 address",
		"{ipFamilies: [IPv4], internalTrafficPolicy: Local}":         "internalTrafficPolicy",
	} {
		if err := checkService(fromYAML[corev1.Service](t, "spec: "+spec), farnodeAddress); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}

func TestTargetPortsResolveAsOnAnyNodeButOnlyForTCP(t *testing.T) {
	targets, others := targetPorts(dashboard(t), headPod(t))
	if !maps.Equal(targets, map[string]uint16{"a": 8265, "b": 7000, "c": 9000}) || strings.Join(others, " ") != "53/UDP" {
		t.Errorf("got %v and %v", targets, others)
	}
}

func TestASliceLeadsFromItsServiceToFarnodesPortsForOnePod(t *testing.T) {
	want := fromYAML[discoveryv1.EndpointSlice](t, `{metadata: {namespace: team,
    ownerReferences: [{apiVersion: v1, kind: Service, name: ray, uid: service-uid}]}, addressType: IPv4,
  endpoints: [{addresses: [10.0.0.5], conditions: {ready: true, serving: true, terminating: false},
    targetRef: {kind: Pod, namespace: team, name: head, uid: pod-uid}}],
  ports: [{name: a, port: 40001, protocol: TCP, appProtocol: http}, {name: b, port: 40002, protocol: TCP}]}`)
	want.Name, want.Labels = east.EndpointSliceName("ray", "pod-uid"), marks.EndpointSliceLabels("east")
	want.Labels[discoveryv1.LabelServiceName] = "ray"
	got := newSlice(east, dashboard(t), headPod(t), farnodeAddress, map[string]uint16{"a": 40001, "b": 40002}, true)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if key := podOf(got); key != cluster.Key(headPod(t)) {
		t.Errorf("its pod is %s", key)
	}
	got.Endpoints = nil
	if key := podOf(got); podNameIn(got) != "" || !strings.HasPrefix(key.Name, "/") {
		t.Errorf("once emptied, its pod is %s", key)
	}
}

func TestAnEndpointFollowsItsPodAndItsTunnel(t *testing.T) {
	for name, c := range map[string]struct {
		notReady, deleted, published, noTunnel bool
		// want is ready, serving and terminating.
		want [3]bool
	}{
		"not ready":                {notReady: true},
		"being deleted":            {deleted: true, want: [3]bool{false, true, true}},
		"not ready, but published": {notReady: true, published: true, want: [3]bool{true, false, false}},
		"no tunnel":                {published: true, noTunnel: true},
	} {
		service, pod := dashboard(t), headPod(t)
		service.Spec.PublishNotReadyAddresses = c.published
		if c.notReady {
			pod.Status.Conditions[0].Status = corev1.ConditionFalse
		}
		if c.deleted {
			pod.DeletionTimestamp = &pod.CreationTimestamp
		}
		got := newSlice(east, service, pod, farnodeAddress, nil, !c.noTunnel).Endpoints[0].Conditions
		if got := [3]bool{*got.Ready, *got.Serving, *got.Terminating}; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestASliceIsWrittenOnlyWhenFarnodesPartDiffers(t *testing.T) {
	wanted := newSlice(east, dashboard(t), headPod(t), farnodeAddress, map[string]uint16{"a": 40001}, true)
	for name, c := range map[string]struct {
		edit     func(*discoveryv1.EndpointSlice)
		upToDate bool
	}{
		"somebody else's label":   {func(s *discoveryv1.EndpointSlice) { s.Labels["team"] = "ml" }, true},
		"the last leader":         {func(s *discoveryv1.EndpointSlice) { s.Endpoints[0].Addresses[0] = "10.0.0.6" }, false},
		"another port":            {func(s *discoveryv1.EndpointSlice) { *s.Ports[0].Port++ }, false},
		"an earlier Service":      {func(s *discoveryv1.EndpointSlice) { s.OwnerReferences[0].UID = "old" }, false},
		"another Service's label": {func(s *discoveryv1.EndpointSlice) { s.Labels[discoveryv1.LabelServiceName] = "other" }, false},
	} {
		existing := wanted.DeepCopy()
		c.edit(existing)
		if got := isUpToDate(existing, wanted); got != c.upToDate {
			t.Errorf("%s: up to date: %t", name, got)
		}
	}
}
