package inbound

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodThatAMeshWouldGuardGetsNoEndpoint(t *testing.T) {
	for annotation, remedy := range map[string]string{
		"sidecar.istio.io/status":  `sidecar.istio.io/inject: "false"`,
		"linkerd.io/proxy-version": "linkerd.io/inject: disabled",
		"linkerd.io/inject":        "",
	} {
		err := checkMesh(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{annotation: "set"}}})
		if (err == nil) != (remedy == "") || (err != nil && !strings.Contains(err.Error(), remedy)) {
			t.Errorf("%s: got %v, want the remedy %q", annotation, err, remedy)
		}
	}
}
