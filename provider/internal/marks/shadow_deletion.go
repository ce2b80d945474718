package marks

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Nothing on an object says who deleted it. But kubectl delete always names a propagation policy, and the host's controllers,
// kubectl drain and the usual operators name none, so that the object's own finalizer decides. A shadow is therefore made with one.
//
// A deletion that names another policy removes that finalizer in the write that marks the shadow as deleted. It is the only write
// that does not pass the field manager, so the managed fields still list the finalizer. When the garbage collector or farnode
// removes it, they do not. That evidence lasts as long as the shadow.

// ShadowFinalizer is on every new shadow. The garbage collector removes it, so it holds nothing up when farnode is down.
const ShadowFinalizer = metav1.FinalizerDeleteDependents

// HasShadowFinalizer is false for the shadow of an earlier release.
func HasShadowFinalizer(shadow *corev1.Pod) bool {
	return slices.Contains(shadow.Finalizers, ShadowFinalizer)
}

// DeletionEvidence returns the managed fields that list a ShadowFinalizer which the shadow no longer has, or nil.
func DeletionEvidence(pod *corev1.Pod) (entries []metav1.ManagedFieldsEntry) {
	if !IsShadow(pod) || HasShadowFinalizer(pod) {
		return nil
	}
	for _, entry := range pod.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"v:\"`+ShadowFinalizer+`\""`)) {
			entries = append(entries, entry)
		}
	}
	return entries
}
