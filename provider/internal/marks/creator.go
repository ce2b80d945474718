package marks

import (
	"iter"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Creator is the field manager under which a copy of that name is written. It is the one mark that the API server
// sets itself, so it outlasts a webhook or a person who replaces labels and annotations. It fits no clone of another name.
func (o Owner) Creator(copyName string, source Source) string {
	return o.creatorPrefix(copyName) + source.Namespace + "/" + string(source.UID)
}

// The digest is short enough for the longest namespace to fit in a field manager's 128 characters.
func (o Owner) creatorPrefix(copyName string) string {
	return Manager + "/" + Digest(12, o.ID(), copyName) + "/"
}

// CreatedFor reads back what Creator said, from an object that still has its managed fields.
// The source's name is that of the copy, less the suffix of a spare name.
func (o Owner) CreatedFor(copied metav1.Object) (Source, bool) {
	for manager := range Managers(copied) {
		if !strings.HasPrefix(manager, Manager+"/") {
			continue
		}
		if rest, ours := strings.CutPrefix(manager, o.creatorPrefix(copied.GetName())); ours {
			namespace, uid, _ := strings.Cut(rest, "/")
			name := strings.TrimSuffix(copied.GetName(), "-"+Digest(8, uid))
			return Source{types.NamespacedName{Namespace: namespace, Name: name}, types.UID(uid)}, true
		}
	}
	return Source{}, false
}

// Identify returns the source of a workload's copy, by its creator or else by its labels and annotations.
func (o Owner) Identify(copied metav1.Object, kind string) (Source, bool) {
	if source, created := o.CreatedFor(copied); created {
		return source, true
	}
	return o.Workload(copied, kind)
}

// HasAllMarks reports whether the labels and annotations of a workload's copy are as Stamp left them.
func (o Owner) HasAllMarks(copied metav1.Object, kind string) bool {
	stamped, isCopy := o.Workload(copied, kind)
	if created, found := o.CreatedFor(copied); found && !created.isSameObject(stamped) {
		return false
	}
	return isCopy && o.hasLabels(copied, kind, stamped)
}

// MadeFor reports whether a remote object is a copy of a host workload, whatever has become of its marks.
// recorded is the UID in the workload's record. A user may have written that, so it never counts alone.
func (o Owner) MadeFor(copied metav1.Object, kind string, host Source, recorded types.UID) bool {
	if !host.isCopyName(copied.GetName()) {
		return false
	}
	if source, known := o.Identify(copied, kind); known {
		return source.isSameObject(host)
	}
	// A copy from before there was a Creator has only these.
	namesHost := copied.GetAnnotations()[HostUIDAnnotation] == string(host.UID)
	keepsSomeMarks := namesHost || o.hasLabels(copied, kind, host)
	return keepsSomeMarks && copied.GetUID() == recorded
}

func (o Owner) hasLabels(copied metav1.Object, kind string, source Source) bool {
	has := copied.GetLabels()
	return has[OwnerLabel] == o.ID() && has[KindLabel] == strings.ToLower(kind) && has[HostNamespaceLabel] == source.Namespace
}

func (s Source) isSameObject(other Source) bool {
	return s.Namespace == other.Namespace && s.UID == other.UID
}

// Managers yields the names of an object's field managers.
func Managers(object metav1.Object) iter.Seq[string] {
	return func(yield func(string) bool) {
		custom, isCustom := object.(*unstructured.Unstructured)
		if !isCustom {
			for _, entry := range object.GetManagedFields() {
				if !yield(entry.Manager) {
					return
				}
			}
			return
		}
		// For a custom resource, GetManagedFields costs more than decoding the whole object.
		found, _, _ := unstructured.NestedFieldNoCopy(custom.Object, "metadata", "managedFields")
		entries, _ := found.([]any)
		for _, entry := range entries {
			fields, _ := entry.(map[string]any)
			if manager, _ := fields["manager"].(string); !yield(manager) {
				return
			}
		}
	}
}
