package doctor

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// meshes are known by how the names of their injectors' webhooks end.
var meshes = []struct {
	name, webhook string
	// removable says that farnode can take the sidecar out of a copy.
	removable bool
}{
	{"Istio", "sidecar-injector.istio.io", true},
	{"Linkerd", "linkerd-proxy-injector.linkerd.io", true},
	{"Kuma", "kuma-injector.kuma.io", false},
	{"Consul", "connect-injector.consul.hashicorp.com", false},
	{"Dapr", "sidecar-injector.dapr.io", false},
}

func checkMesh(ctx context.Context, d *Doctor) []Finding {
	list, err := d.Host.Core.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return cannotLook(err)
	}
	var webhooks []admissionv1.MutatingWebhook
	for _, configuration := range list.Items {
		webhooks = append(webhooks, configuration.Webhooks...)
	}
	return judgeMesh(webhooks)
}

func judgeMesh(webhooks []admissionv1.MutatingWebhook) (findings []Finding) {
	for _, mesh := range meshes {
		injects := slices.ContainsFunc(webhooks, func(w admissionv1.MutatingWebhook) bool { return strings.HasSuffix(w.Name, mesh.webhook) })
		switch {
		case injects && mesh.removable:
			findings = append(findings, ok("the host runs %s's injector; copies run without its sidecar, and so outside the mesh, "+
				"and a pod that relies on it is refused", mesh.name))
		case injects:
			findings = append(findings, warn("the host runs "+mesh.name+"'s injector, and a pod that gets its sidecar is refused",
				"keep it from the pods for this node; a refused pod's status names the label or annotation that does"))
		}
	}
	return findings
}
