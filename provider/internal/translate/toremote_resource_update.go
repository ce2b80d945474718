package translate

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
)

// OnlySwitchesDiffer reports whether two Payloads differ in nothing but booleans and numbers outside their
// pod specs, as after a suspend or a scaling. Such a change needs no admission, and names no Secret.
func OnlySwitchesDiffer(d *kinds.Definition, a, b *unstructured.Unstructured) bool {
	isSwitch := func(_ string, value any) bool {
		switch value.(type) {
		case bool, int64, float64:
			return true
		}
		return false
	}
	return reflect.DeepEqual(pruned(a.Object, isSwitch), pruned(b.Object, isSwitch)) &&
		equality.Semantic.DeepEqual(PodSpecs(d, a.Object), PodSpecs(d, b.Object))
}

// onlySuspendDiffers picks the one change that arrives even if a plugin or today's config fails on the job.
func onlySuspendDiffers(a, b *unstructured.Unstructured) bool {
	isSuspend := func(key string, value any) bool {
		_, isBool := value.(bool)
		return isBool && key == "suspend"
	}
	return reflect.DeepEqual(pruned(a.Object, isSuspend), pruned(b.Object, isSuspend))
}

// pruned returns a value without the fields that drop picks, and without the maps that this leaves empty.
func pruned(value any, drop func(key string, value any) bool) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = pruned(item, drop)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if rest := pruned(field, drop); rest != nil && !drop(key, field) {
				fields[key] = rest
			}
		}
		if len(fields) == 0 {
			return nil
		}
		return fields
	default:
		return value
	}
}

// ResourceIsCurrent reports whether the copy has every change of the host object.
func ResourceIsCurrent(host, copied *unstructured.Unstructured) bool {
	return wasSent(Payload(host).Object, copied)
}

// LastPayload returns the Payload that was last sent to a copy. Without a readable one it has no spec.
func LastPayload(host, copied *unstructured.Unstructured) *unstructured.Unstructured {
	last := &unstructured.Unstructured{Object: lastSent[map[string]any](copied)}
	// The annotation lies on the remote, which must not choose where farnode looks on the host.
	last.SetName(host.GetName())
	last.SetNamespace(host.GetNamespace())
	return last
}

// ResourceEdit returns the copy with the host's change from one admitted Payload to the next.
// What the remote's webhooks and operator wrote stays.
func (r Rules) ResourceEdit(
	d *kinds.Definition, host, last, admitted, copied *unstructured.Unstructured,
) (Copy[*unstructured.Unstructured], error) {
	// Both go through today's overlays and plugins, so a change to those is no change to the copy.
	edit, err := r.resource(d, host, admitted)
	var before map[string]any
	if old, oldErr := r.resource(d, host, last); oldErr == nil {
		before = old.Object.Object
		edit.Notes = slices.DeleteFunc(edit.Notes, func(note string) bool { return slices.Contains(old.Notes, note) })
	} else if last.Object["spec"] != nil {
		// With nothing to compare, the whole spec would be written again.
		err = cmp.Or(err, oldErr)
	}
	if err != nil {
		if !onlySuspendDiffers(last, admitted) {
			return edit, err
		}
		before = last.Object
		edit = Copy[*unstructured.Unstructured]{Object: admitted}
	}
	grafted := &unstructured.Unstructured{Object: merge.Graft(before, edit.Object.Object, copied.Object, d.MergeSchema())}
	if err := r.checkEditAllowed(d, admitted, copied, grafted); err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	edit.Object = grafted.DeepCopy()
	edit.Object.SetManagedFields(nil)
	return edit, noteSent(edit.Object, host)
}
