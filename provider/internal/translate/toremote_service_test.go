package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAServicesCopyIsNeverExposedAndSelectsOnlyPodsOfItsNamespace(t *testing.T) {
	r := eastRules()
	for spec, clusterIP := range map[string]string{
		"type: LoadBalancer, clusterIP: 10.0.0.1, externalIPs: [192.0.2.1]": "",
		"clusterIP: None": corev1.ClusterIPNone,
	} {
		copied := r.Service(fromYAML[corev1.Service](t, `{metadata: {name: s, namespace: team, annotations: {dns: a}},
  spec: {selector: {app: a}, ports: [{port: 80, nodePort: 30080}], `+spec+`}}`))
		checkSame(t, spec, copied.Spec, corev1.ServiceSpec{
			ClusterIP: clusterIP, Ports: []corev1.ServicePort{{Port: 80}},
			Selector: map[string]string{"app": "a", marks.OwnerLabel: r.Owner.ID(), marks.HostNamespaceLabel: "team"},
		})
		checkSame(t, "the host's annotation", copied.Annotations["dns"], "")
	}
}

func TestAServiceThatSelectsByALabelOfTheHostsIsRefused(t *testing.T) {
	for key, want := range map[string]string{"app": "", "kueue.x-k8s.io/queue-name": "stays on the host"} {
		checkRefusal(t, key, CheckService(fromYAML[corev1.Service](t, "spec: {selector: {"+key+": a}}")), want)
	}
}

func TestAnExternalNameIsCopiedUnlessItNamesAServiceOfTheHost(t *testing.T) {
	for name, want := range map[string]string{
		"db.example.com":                 "",
		"example.com":                    "",
		"minio.flyte.svc.cluster.local":  "the host's Service flyte/minio",
		"minio.flyte.svc.cluster.local.": "the host's Service flyte/minio",
	} {
		host := fromYAML[corev1.Service](t, `{metadata: {name: s, namespace: team},
  spec: {type: ExternalName, externalName: `+name+`, selector: {kueue.x-k8s.io/queue-name: a}, ports: [{port: 80}]}}`)
		checkRefusal(t, name, CheckService(host), want)
		r := eastRules()
		checkSame(t, name, r.Service(host).Spec, corev1.ServiceSpec{
			Type: corev1.ServiceTypeExternalName, ExternalName: name, Ports: host.Spec.Ports,
			Selector: map[string]string{marks.OwnerLabel: r.Owner.ID(), marks.HostNamespaceLabel: "team"},
		})
	}
}
