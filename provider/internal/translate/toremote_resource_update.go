package translate

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
)

const suspendField = "suspend"

// OnlySwitchesDiffer reports whether two Payloads differ in nothing but booleans and numbers outside their
// pod specs, as after a suspend or a scaling. Such a change needs no admission, and names no Secret.
func OnlySwitchesDiffer(d *kinds.Definition, a, b *unstructured.Unstructured) bool {
	isSwitch := func(_ string, value any) bool { return isSwitchValue(value) }
	return reflect.DeepEqual(pruned(a.Object, isSwitch), pruned(b.Object, isSwitch)) &&
		equality.Semantic.DeepEqual(PodSpecs(d, a.Object), PodSpecs(d, b.Object))
}

func isSwitchValue(value any) bool {
	switch value.(type) {
	case bool, int64, float64:
		return true
	}
	return false
}

// onlySuspendDiffers picks a change that arrives even if a plugin or today's config fails on the job.
func onlySuspendDiffers(a, b *unstructured.Unstructured) bool {
	isSuspend := func(key string, value any) bool {
		_, isBool := value.(bool)
		return isBool && key == suspendField
	}
	return reflect.DeepEqual(pruned(a.Object, isSuspend), pruned(b.Object, isSuspend))
}

// Resumes reports whether an edit of a copy ends its suspension.
func Resumes(copied, edited *unstructured.Unstructured) bool {
	return isSuspended(copied.Object["spec"]) && !isSuspended(edited.Object["spec"])
}

// IsSuspended reports whether a job's spec says that it is to have no pods.
func IsSuspended(job *unstructured.Unstructured) bool { return isSuspended(job.Object["spec"]) }

// isSuspended looks at the same fields as withSuspendOf.
func isSuspended(value any) bool {
	fields, _ := value.(map[string]any)
	return fields[suspendField] == true || slices.ContainsFunc(slices.Collect(maps.Values(fields)), isSuspended)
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

// withSuspendOf returns onto with the suspend fields of from, other than those in lists, and with nothing else of it.
func withSuspendOf(from, onto map[string]any) map[string]any {
	result := make(map[string]any, len(onto))
	maps.Copy(result, onto)
	if wanted, is := from[suspendField] == true, onto[suspendField] == true; wanted != is {
		result[suspendField] = wanted
	}
	for key := range sets.KeySet(from).Union(sets.KeySet(onto)) {
		fromField, _ := from[key].(map[string]any)
		ontoField, isMap := onto[key].(map[string]any)
		isOtherValue := !isMap && onto[key] != nil
		if key == "status" || isOtherValue {
			continue
		}
		if merged := withSuspendOf(fromField, ontoField); isMap || len(merged) > 0 {
			result[key] = merged
		}
	}
	return result
}

// ResourceIsCurrent reports whether the copy has every change of the host object.
func (r Rules) ResourceIsCurrent(host, copied *unstructured.Unstructured) bool {
	return wasSent(r, Payload(host).Object, host, copied)
}

// AssumedResourceSent returns a marks.SentAnnotation for a copy that has lost its own. Nothing tells an unsent edit from
// what the remote wrote, and to undo that could restart the job. So it takes all as sent, but for a suspend or a resume.
func (r Rules) AssumedResourceSent(host, copied *unstructured.Unstructured) (string, error) {
	last := Payload(host).Object
	if wasEdited := host.GetGeneration() != 1; wasEdited {
		last = withSuspendOf(copied.Object, last)
	}
	return encodeSent(r, host, last, nil, copied.GetAnnotations())
}

// LastPayload returns the Payload that was last sent to a copy. Without a readable one it has no spec.
// complete is false if some part of it is not known, so that what the host has removed from that part cannot be told.
func (r Rules) LastPayload(host, copied *unstructured.Unstructured) (last *unstructured.Unstructured, complete bool) {
	state, complete := stateIn(r.readSent(host, copied), Payload(host).Object, copied.Object)
	last = &unstructured.Unstructured{Object: state}
	// An unsealed annotation is in the remote's hands, which must not choose where farnode looks on the host.
	last.SetName(host.GetName())
	last.SetNamespace(host.GetNamespace())
	return last, complete
}

// ResourceEdit returns the copy with the host's change from one admitted Payload to the next.
// What the remote's webhooks and operator wrote stays.
func (r Rules) ResourceEdit(
	d *kinds.Definition, host, last, admitted, copied *unstructured.Unstructured,
) (Copy[*unstructured.Unstructured], error) {
	// Both go through today's overlays and plugins, so a change to those is no change to the copy.
	r = r.forEditOf(d, last, copied)
	forLast, forNext := r, r
	sameRun := runsTheSame(d, last, admitted)
	if sameRun {
		forLast, forNext = r.excusingWhatItHad()
	}
	old, oldErr := forLast.resource(d, host, last)
	edit, err := forNext.resource(d, host, admitted)
	if err == nil && !sameRun {
		err = r.checkWayIsKnown(edit)
	}
	var before map[string]any
	if oldErr == nil {
		before = old.Object.Object
		edit.Notes = slices.DeleteFunc(edit.Notes, func(note string) bool { return slices.Contains(old.Notes, note) })
	} else if last.Object["spec"] != nil {
		// With nothing to compare, the whole spec would be written again.
		err = cmp.Or(err, oldErr)
	}
	grafted, sent := &unstructured.Unstructured{}, Payload(host).Object
	switch {
	case err == nil:
		grafted.Object = merge.Graft(before, edit.Object.Object, copied.Object, d.MergeSchema())
	case onlySuspendDiffers(last, admitted):
		edit, grafted = Copy[*unstructured.Unstructured]{}, graftSuspend(d, last, admitted, copied)
	case tookBackAdmission(d, last, admitted):
		// What the queue took back stays on the copy, and so counts as unsent. Otherwise it would outlive the next admission.
		edit, sent = Copy[*unstructured.Unstructured]{}, withSuspendOf(admitted.Object, last.Object)
		grafted.Object = withSuspendOf(admitted.Object, copied.Object)
	default:
		return Copy[*unstructured.Unstructured]{}, err
	}
	if err := r.checkEditAllowed(d, admitted, copied, grafted); err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	edit.Object = grafted.DeepCopy()
	edit.Object.SetManagedFields(nil)
	if !sameRun {
		noteHostAPI(r, edit)
	}
	// The copy may lack what today's overlays would let through.
	edit.Needs = r.namedIn(host.GetNamespace(), edit.Object.Object, edit.Needs)
	return edit, r.noteSent(edit.Object, host, sent, withNeeds(r.readSent(host, copied).Needs, edit.Needs))
}

// tookBackAdmission tells a queue's eviction from a user's suspend that comes with other switches, which is one edit and fails as one.
func tookBackAdmission(d *kinds.Definition, last, next *unstructured.Unstructured) bool {
	return IsEviction(d, last, next) && !OnlySwitchesDiffer(d, last, next)
}

// excusingWhatItHad is for a job that was sent under a wider config, or by a release that refused less. As in checkEditAllowed,
// it may still be suspended, scaled and moved. forLast refuses nothing, and forNext then refuses only what is new.
func (r Rules) excusingWhatItHad() (forLast, forNext Rules) {
	had := sets.New[string]()
	forLast, forNext = r, r
	forLast.excuses = func(reason string) bool {
		had.Insert(reason)
		return true
	}
	forNext.excuses = had.Has
	return forLast, forNext
}

// graftSuspend carries a suspend or a resume over with no translation.
func graftSuspend(d *kinds.Definition, last, next, copied *unstructured.Unstructured) *unstructured.Unstructured {
	grafted := &unstructured.Unstructured{Object: merge.Graft(last.Object, next.Object, copied.Object, d.MergeSchema())}
	if !onlySuspendDiffers(grafted, copied) {
		// The field lies in a part that only one side has, as after an overlay removed it. That part must stay as it is.
		grafted.Object = withSuspendOf(next.Object, copied.Object)
	}
	return grafted
}

// withNeeds adds to what a copy is known to use. If that is not known, it stays so.
func withNeeds(needs, added []Need) []Need {
	if needs == nil {
		return nil
	}
	for _, need := range added {
		if !slices.ContainsFunc(needs, func(other Need) bool { return reflect.DeepEqual(other.Reference, need.Reference) }) {
			needs = append(needs, need)
		}
	}
	return needs
}
