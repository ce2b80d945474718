package kinds

import corev1 "k8s.io/api/core/v1"

// PodKind is the one kind of workload that needs no definition.
const PodKind = "Pod"

// PodOutcome reads a pod's phase.
func PodOutcome(pod *corev1.Pod) Outcome {
	switch pod.Status.Phase {
	case corev1.PodSucceeded:
		return Succeeded
	case corev1.PodFailed:
		return Failed
	default:
		return Unfinished
	}
}

// PlainPod describes a pod as if it were a custom resource, for what treats both alike.
var PlainPod = &Definition{
	Plugin:   "pod",
	Resource: Resource{Version: "v1", Kind: PodKind, Plural: "pods"},
	Pods:     []Pod{{Spec: Path{text: "spec", steps: []step{{key: "spec"}}}}},
}
