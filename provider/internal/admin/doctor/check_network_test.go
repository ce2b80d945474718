package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

// serviceIn returns a Service of the namespace flyte with port 80 in each protocol.
func serviceIn(name string, protocols ...corev1.Protocol) corev1.Service {
	service := corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "flyte", Name: name}}
	for _, protocol := range protocols {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Port: 80, Protocol: protocol})
	}
	return service
}

func TestTheNetworksConditionCountsOnlyWhileAFarnodeKeepsIt(t *testing.T) {
	up := corev1.NodeCondition{Type: marks.NetworkReady, Status: corev1.ConditionTrue, Message: "connected"}
	down := corev1.NodeCondition{Type: marks.NetworkReady, Status: corev1.ConditionFalse, Message: "no image"}
	for want, node := range map[string]*corev1.Node{
		"ok: connected":                  nodeWith(up),
		"FAIL: no image":                 nodeWith(down),
		"FAIL: the config has a network": nodeWith(),
		"FAIL: no farnode serves":        nodeWith(up, unserved),
		"FAIL: no farnode":               nil,
	} {
		expect(t, want, judgeNetwork(node))
	}
}

func TestAnEntryThatOpensNothingOrTooMuchIsAWarning(t *testing.T) {
	minio := serviceIn("minio", "TCP")
	api := serviceIn("kubernetes", "TCP")
	api.Namespace = "default"
	for want, c := range map[string]struct {
		namespace, name string
		listed          corev1.Service
	}{
		"":                                       {"flyte", "mini*", minio},
		"warn: flyte/mino matches no Service":    {"flyte", "mino", minio},
		"warn: *every Service that anybody":      {"flyte", "*", minio},
		"warn: default/kubernetes is listed":     {"default", "kube*", api},
		"warn: Service flyte/dns: *reach 80/UDP": {"flyte", "dns", serviceIn("dns", "TCP", "UDP")},
	} {
		network := config.Network{HostServices: []config.HostService{{Namespace: c.namespace, Name: c.name}}}
		expect(t, want, judgeListed(network, []corev1.Service{c.listed})...)
	}
}

func TestARemoteNamespaceNeedsItsRelaysAndItsStandIns(t *testing.T) {
	ready := corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	minio := []types.NamespacedName{{Namespace: "flyte", Name: "minio"}}
	c := config.Default()
	c.Network.HostServices = []config.HostService{
		{Namespace: "flyte", Name: "minio"}, {Namespace: "flyte", Name: "dns"}, {Namespace: "flyte", Name: "admin", For: []string{"other"}},
	}
	listed := []corev1.Service{serviceIn("minio", "TCP"), serviceIn("dns", "UDP"), serviceIn("admin", "TCP")}
	for want, found := range map[string]remoteNetwork{
		"ok: 2 of 2 *\nok: *a stand-in for flyte/minio;":       {[]corev1.Pod{ready, ready}, minio},
		"ok: 2 of 2 *\nFAIL: *no stand-in for flyte/minio, so": {[]corev1.Pod{ready, ready}, nil},
		"warn: 1 of 2": {[]corev1.Pod{ready}, minio},
		"warn: 2 of 3": {[]corev1.Pod{ready, ready, {}}, minio},
		"FAIL: 0 of 2": {[]corev1.Pod{{}}, minio},
	} {
		expect(t, want, judgeRelays(&c, "team", found, listed)...)
	}
	c.Network.HostAPI = []config.HostAccount{workflow}
	expect(t, "FAIL: *no stand-in for the host's API", judgeStandIns(&c, "argo", nil, nil)...)
	expect(t, "", judgeStandIns(&c, "argo", []types.NamespacedName{marks.HostAPIService}, nil)...)
	expect(t, "", judgeStandIns(&c, "team", nil, nil)...)
}

func TestEndpointSlicesThatOutliveInboundAreAFailure(t *testing.T) {
	expect(t, "", judgeLeftoverSlices(0, "a=b")...)
	expect(t, "FAIL: *3 EndpointSlices*--selector a=b", judgeLeftoverSlices(3, "a=b")...)
}
