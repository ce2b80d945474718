package references

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// idleTimeout is how long a copy outlives its last holder. It spares a run of short jobs from copying the same
// Secret again and again.
const idleTimeout = 15 * time.Second

// idleCopy is what is known of a copy that nobody holds.
type idleCopy struct {
	idleFor time.Duration
	// anchor is that of the copy's namespace, or nil.
	anchor      *corev1.ConfigMap
	holdsSynced func(resource string) bool
}

// keepFor returns how long to wait before asking again, or zero if the copy may be deleted.
func (c idleCopy) keepFor() time.Duration {
	if c.idleFor >= idleTimeout && c.surelyUnused() {
		return 0
	}
	return max(idleTimeout-c.idleFor, time.Second)
}

// surelyUnused is false while a workload that farnode has not seen could be running with the copy.
func (c idleCopy) surelyUnused() bool {
	if c.anchor == nil {
		return false
	}
	for resource := range c.anchor.Data {
		if !c.holdsSynced(resource) {
			return false
		}
	}
	return true
}

// isCurrent reports whether a cached copy, which may be nil, has the source's content and is there to stay.
func isCurrent(copied *metav1.PartialObjectMetadata, source *content) bool {
	if copied == nil || copied.GetDeletionTimestamp() != nil {
		return false
	}
	// One that the anchor owns would go with that.
	ownedByAnchor := slices.ContainsFunc(copied.OwnerReferences, func(o metav1.OwnerReference) bool { return marks.IsGenerated(o.Name) })
	return copied.Annotations[marks.SentAnnotation] == source.revision() && !ownedByAnchor
}

// isOwn reports whether an object is a copy of this node's, whatever has become of its labels and annotations.
func isOwn(object metav1.Object, kind marks.ReferenceKind, owner marks.Owner) bool {
	_, created := owner.CreatedFor(object)
	_, stamped := owner.Source(object, string(kind))
	return marks.IsGenerated(object.GetName()) && (created || stamped)
}

func hasAllMarks(copied metav1.Object, kind marks.ReferenceKind, owner marks.Owner) bool {
	_, stamped := owner.Source(copied, string(kind))
	return stamped && copied.GetLabels()[marks.OwnerLabel] == owner.ID()
}

// action is what to do about an object that has a copy's name on the remote.
type action int

const (
	// leaveForeign is for an object that is not this node's.
	leaveForeign action = iota
	leaveCurrent
	update
	// recreate is for what no update can change: an immutable copy, or the type of a Secret, whose source may have been made anew.
	recreate
)

func actionFor(existing *metav1.PartialObjectMetadata, kind marks.ReferenceKind, owner marks.Owner, source *content) action {
	origin, stamped := owner.Source(existing, string(kind))
	if !stamped {
		origin, _ = owner.CreatedFor(existing)
	}
	switch {
	case !isOwn(existing, kind, owner):
		return leaveForeign
	case isCurrent(existing, source) && hasAllMarks(existing, kind, owner):
		return leaveCurrent
	case kind == marks.Secret && origin.UID != source.source.UID:
		return recreate
	default:
		return update
	}
}
