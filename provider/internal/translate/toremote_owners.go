package translate

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WithItselfAsOwner returns owners for the copy of a pod or a Service, with that copy as the last. The garbage collector
// deletes only what has no owner left, so such a copy outlives its anchor.
func WithItselfAsOwner(owners []metav1.OwnerReference, copied metav1.Object, kind string) []metav1.OwnerReference {
	others := slices.DeleteFunc(slices.Clone(owners), func(owner metav1.OwnerReference) bool { return owner.UID == copied.GetUID() })
	return append(others, metav1.OwnerReference{APIVersion: "v1", Kind: kind, Name: copied.GetName(), UID: copied.GetUID()})
}

// OwnsItself reports whether an object is among its own owners, which no template and no clone can arrange.
func OwnsItself(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.UID != "" && owner.UID == object.GetUID()
	})
}

// HasBothOwners reports whether a copy has a controller, so that no other can adopt it, and would outlive that.
func HasBothOwners(copied metav1.Object) bool {
	return OwnsItself(copied) && metav1.GetControllerOfNoCopy(copied) != nil
}
