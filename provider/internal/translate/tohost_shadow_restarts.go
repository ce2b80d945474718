package translate

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// withoutOwnRestartPolicies leaves a shadow's containers no restartPolicy but that of a sidecar, since a host before
// Kubernetes 1.35 refuses any other. The pod's then becomes Always, so that the host takes the status of each restart.
func withoutOwnRestartPolicies(spec *corev1.PodSpec) {
	drop := func(c *corev1.Container) {
		if c.RestartPolicy != nil {
			c.RestartPolicy, spec.RestartPolicy = nil, corev1.RestartPolicyAlways
		}
	}
	for i := range spec.Containers {
		drop(&spec.Containers[i])
	}
	for i, c := range spec.InitContainers {
		if isSidecar := ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways; !isSidecar {
			drop(&spec.InitContainers[i])
		}
	}
}
