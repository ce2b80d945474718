package doctor

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
)

func TestAMeshsInjectorIsNamed(t *testing.T) {
	for webhook, want := range map[string]string{
		"rev.namespace.sidecar-injector.istio.io": "ok: the host runs Istio's injector; copies run without its sidecar",
		"linkerd-proxy-injector.linkerd.io":       "ok: the host runs Linkerd's injector",
		"pods-kuma-injector.kuma.io":              "warn: the host runs Kuma's injector, and a pod that gets its sidecar is refused",
		"webhook.cert-manager.io":                 "",
	} {
		expect(t, want, judgeMesh([]admissionv1.MutatingWebhook{{Name: webhook}})...)
	}
}
