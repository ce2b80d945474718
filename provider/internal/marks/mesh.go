package marks

import "k8s.io/apimachinery/pkg/labels"

// MeshOptOutLabels and MeshOptOutAnnotations together keep Istio, Linkerd, Kuma and Consul out of a pod that farnode makes.
func MeshOptOutLabels() labels.Set {
	return labels.Set{"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none", "kuma.io/sidecar-injection": "disabled"}
}

// MeshOptOutAnnotations go with MeshOptOutLabels.
func MeshOptOutAnnotations() labels.Set {
	return labels.Set{"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"}
}
