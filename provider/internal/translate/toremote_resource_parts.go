package translate

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

// This file takes the difference between two Payloads apart, for when a copy cannot have all of it.

// WithChanges returns a host object as it would be if, of the changes since the Payload last, only these had been made.
func WithChanges(host, last *unstructured.Unstructured, changes []merge.Change) *unstructured.Unstructured {
	payload := &unstructured.Unstructured{Object: merge.Apply(last.Object, Payload(host).Object, changes)}
	labels, annotations := withHostKeys(payload.GetLabels(), host.GetLabels()), withHostKeys(payload.GetAnnotations(), host.GetAnnotations())
	payload.Object["metadata"] = host.Object["metadata"]
	if status, has := host.Object["status"]; has {
		payload.Object["status"] = status
	}
	edited := payload.DeepCopy()
	edited.SetLabels(labels)
	edited.SetAnnotations(annotations)
	return edited
}

func withHostKeys(entries, host map[string]string) map[string]string {
	merged := without(host, func(key string) bool { return !isHostKey(key) })
	maps.Copy(merged, entries)
	return merged
}

// ChangeParts are the changes of one edit, by how far they depend on each other.
type ChangeParts struct {
	// Metadata are those of labels and annotations, each of which stands alone.
	Metadata []merge.Change
	// Spec are all others. They belong together, as a volume and its mount do.
	Spec []merge.Change
	// Switches are those of Spec that can go without the rest: booleans and numbers outside the pods, where they start no run.
	// Suspend are those of them that suspend.
	Switches, Suspend []merge.Change
}

// PartsOf sorts some of the changes from the Payload last to a host object.
func PartsOf(d *kinds.Definition, host, last *unstructured.Unstructured, changes []merge.Change) (parts ChangeParts) {
	for _, c := range changes {
		if c.Path[0] == "metadata" {
			parts.Metadata = append(parts.Metadata, c)
			continue
		}
		parts.Spec = append(parts.Spec, c)
		if !isSwitchValue(c.Before) && !isSwitchValue(c.After) {
			continue
		}
		next := Payload(WithChanges(host, last, []merge.Change{c}))
		if Resumes(last, next) {
			continue
		}
		if OnlySwitchesDiffer(d, last, next) {
			parts.Switches = append(parts.Switches, c)
		}
		if onlySuspendDiffers(last, next) {
			parts.Suspend = append(parts.Suspend, c)
		}
	}
	// An operator may answer a new count by running the job again, as Spark's does, and that run would lack the rest of the edit.
	if !d.IsLongLived() && !IsSuspended(WithChanges(host, last, parts.Switches)) {
		parts.Switches = parts.Suspend
	}
	return parts
}

// AltersRun reports whether the change between two Payloads resumes a job, or changes more than a switch in the spec of one that runs to an end.
func AltersRun(d *kinds.Definition, last, next *unstructured.Unstructured) bool {
	if IsSuspended(last) || IsSuspended(next) {
		return Resumes(last, next)
	}
	relabelled := &unstructured.Unstructured{Object: maps.Clone(last.Object)}
	relabelled.Object["metadata"] = next.Object["metadata"]
	return !d.IsLongLived() && !OnlySwitchesDiffer(d, relabelled, next)
}

// ChangesAfterEnd sorts the changes from the Payload last to an ended job into those that its copy still gets, and those that it cannot.
func ChangesAfterEnd(d *kinds.Definition, host, last *unstructured.Unstructured) (sent, refused []merge.Change) {
	for _, c := range merge.Changes(last.Object, Payload(host).Object) {
		// A newer CRD shows its defaults in objects that nobody has edited.
		isDefault := c.Path[0] != "metadata" && host.GetGeneration() == 1
		switch {
		case isDefault, d.AfterEnd.StaysOnHost(c.Path):
		case d.AfterEnd.Sends(c.Path):
			sent = append(sent, c)
		default:
			refused = append(refused, c)
		}
	}
	return sent, refused
}

// WithinAfterEnd returns as much of an edit of an ended job's copy as cannot start that again. It is less than all
// where an overlay or a plugin answers a harmless change, such as a label, with one of the spec.
func WithinAfterEnd(d *kinds.Definition, copied, edited *unstructured.Unstructured) *unstructured.Unstructured {
	harmless := slices.DeleteFunc(merge.Changes(copied.Object, edited.Object), func(c merge.Change) bool { return !d.AfterEnd.Sends(c.Path) })
	within := (&unstructured.Unstructured{Object: merge.Apply(copied.Object, edited.Object, harmless)}).DeepCopy()
	within.SetManagedFields(nil)
	setSent(within, edited.GetAnnotations()[marks.SentAnnotation])
	return within
}
