package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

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

// PodReadiness returns a pod's condition Ready if that is true, and otherwise nil.
func PodReadiness(pod *corev1.Pod) *corev1.PodCondition {
	at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if at < 0 {
		return nil
	}
	return &pod.Status.Conditions[at]
}

// IsPodReady goes by the condition alone, so a pod that is being deleted can still be ready.
func IsPodReady(pod *corev1.Pod) bool { return PodReadiness(pod) != nil }

// PlainPod describes a pod as if it were a custom resource, for what treats both alike.
var PlainPod = &Definition{
	Plugin:   "pod",
	Resource: Resource{Version: "v1", Kind: PodKind, Plural: "pods"},
	Pods:     []Pod{{Spec: Path{text: "spec", steps: []step{{key: "spec"}}}}},
}
