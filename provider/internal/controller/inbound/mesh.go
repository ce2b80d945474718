package inbound

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/translate"
)

// checkMesh keeps a Service from leading past the sidecar that would have checked who calls. The copy runs without it.
func checkMesh(pod *corev1.Pod) error {
	mesh, optOut := translate.MeshOf(pod)
	if mesh == "" {
		return nil
	}
	return fmt.Errorf("the host's %s would guard pod %q, and its copy has no sidecar; give the pod %s to serve without one", mesh, pod.Name, optOut)
}
