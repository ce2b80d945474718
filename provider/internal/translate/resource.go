package translate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

// ManagedBy is the only value besides their own names that operators accept in managedBy.
const ManagedBy = "kueue.x-k8s.io/multikueue"

// Payload returns all of a host object that is for the remote, before translation. It is what
// marks.SentAnnotation holds, so a change of config or of release is never taken for the user's.
func Payload(host *unstructured.Unstructured) *unstructured.Unstructured {
	fields := maps.Clone(host.Object)
	delete(fields, "status")
	delete(fields, "metadata")
	payload := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(fields)}
	payload.SetName(host.GetName())
	payload.SetNamespace(host.GetNamespace())
	payload.SetLabels(without(host.GetLabels(), isHostKey))
	payload.SetAnnotations(without(host.GetAnnotations(), isHostKey))
	return payload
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

// Resource returns the copy of a custom resource. admitted is its Payload, with what the host adds to its pods.
func (r Rules) Resource(d *kinds.Definition, host, admitted *unstructured.Unstructured) (Copy[*unstructured.Unstructured], error) {
	copied, err := r.resource(d, host, admitted)
	if err == nil {
		err = noteSent(copied.Object, host)
	}
	if err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	r.stamp(copied.Object, d.Resource.Kind, host)
	return copied, nil
}

// ResourceEdit returns the copy with the host's change from one admitted Payload to the next.
// What the remote's webhooks and operator wrote stays.
func (r Rules) ResourceEdit(d *kinds.Definition, host, last, admitted, copied *unstructured.Unstructured) (Copy[*unstructured.Unstructured], error) {
	// Both go through today's overlays and plugins, so a change to those is no change to the copy.
	edit, err := r.resource(d, host, admitted)
	var before map[string]any
	if old, oldErr := r.resource(d, host, last); oldErr == nil {
		before = old.Object.Object
	} else if last.Object["spec"] != nil {
		// With nothing to compare, the whole spec would be written again.
		err = cmp.Or(err, oldErr)
	}
	if err != nil {
		if !onlySuspendDiffers(last, admitted) {
			return edit, err
		}
		before, edit = last.Object, Copy[*unstructured.Unstructured]{Object: admitted}
	}
	edit.Object = (&unstructured.Unstructured{Object: merge.Graft(before, edit.Object.Object, copied.Object)}).DeepCopy()
	edit.Object.SetManagedFields(nil)
	return edit, noteSent(edit.Object, host)
}

func noteSent(copied, host *unstructured.Unstructured) error {
	sent, err := encodeSent(Payload(host).Object)
	if err != nil {
		return err
	}
	return unstructured.SetNestedField(copied.Object, sent, "metadata", "annotations", marks.SentAnnotation)
}

func (r Rules) resource(d *kinds.Definition, host, payload *unstructured.Unstructured) (Copy[*unstructured.Unstructured], error) {
	copied := payload.DeepCopy()
	object := copied.Object
	if err := r.refusal(d, object); err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	for _, place := range d.ManagedBy.Find(object) {
		if place.Value == ManagedBy {
			delete(place.Parent, place.Key)
		}
	}
	stripPodMetadata(d, object)
	node := LabelsOf(r.Config)
	needs, notes, err := r.rename(payload.GetNamespace(), func(n *names) {
		if !n.writing {
			n.defaultAccounts(d, object)
		}
		for _, part := range podParts(d, object) {
			if err := part.edit(func(spec *corev1.PodSpec) { node.strip(spec); n.podSpec(spec) }); err != nil {
				n.refuse("%v", err)
			}
		}
		for _, ref := range d.References {
			for _, place := range ref.Path.Find(object) {
				n.reference(ref, place)
			}
		}
	})
	copied.SetNamespace(r.Namespace(payload.GetNamespace()))
	if err == nil {
		copied.Object, err = r.adapt(d, host.Object, object, host.GetNamespace())
	}
	return Copy[*unstructured.Unstructured]{Object: copied, Needs: needs, Notes: notes}, err
}

func (r Rules) refusal(d *kinds.Definition, object map[string]any) error {
	refusals := slices.Clone(d.Refuse)
	if r.Config.Remote.Namespace != "" && !r.Config.Allow.OperatorRoles {
		for _, path := range d.OperatorRoles {
			refusals = append(refusals, kinds.Refusal{Path: path,
				Because: "the operator would give the job rights to the whole shared remote namespace; see allow.operatorRoles in farnode's config"})
		}
	}
	for _, refusal := range refusals {
		if places := refusal.Path.Find(object); slices.ContainsFunc(places, isSet) {
			return fault.Refuse("%s cannot be forwarded: %s", places[0].Where, refusal.Because)
		}
	}
	return nil
}

func isSet(place kinds.Place) bool {
	switch value := place.Value.(type) {
	case map[string]any:
		return len(value) > 0
	case []any:
		return len(value) > 0
	default:
		return value != "" && value != false
	}
}

// stripPodMetadata keeps the operator's pods from passing for somebody's copies.
func stripPodMetadata(d *kinds.Definition, object map[string]any) {
	strip := func(value any) {
		entries, _ := value.(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return isHostKey(key) })
	}
	for _, pod := range d.Pods {
		for _, place := range pod.Template.Find(object) {
			template, _ := place.Value.(map[string]any)
			metadata, _ := template["metadata"].(map[string]any)
			delete(metadata, "namespace")
			delete(metadata, "ownerReferences")
			strip(metadata["labels"])
			strip(metadata["annotations"])
		}
		for _, path := range slices.Concat(pod.Labels, pod.Annotations) {
			for _, place := range path.Find(object) {
				strip(place.Value)
			}
		}
	}
}

// defaultAccounts names the host's default account wherever none is named, so that it is mapped
// like any other. If it maps to the remote's default, the operator is left its own choice.
func (n *names) defaultAccounts(d *kinds.Definition, object map[string]any) {
	if n.isOwnAccount(defaultAccount) {
		n.refuse("farnode's own account on remote %q is %q, which the operator's pods may run as; give farnode another", n.node(), defaultAccount)
	}
	needed := func(named bool) bool { return !named && n.account(defaultAccount) != defaultAccount }
	for _, account := range d.DefaultAccounts {
		named := slices.ContainsFunc(append([]kinds.Path{account.Path}, account.Unless...), func(p kinds.Path) bool {
			return slices.ContainsFunc(p.Find(object), isSet)
		})
		if needed(named) {
			if err := unstructured.SetNestedField(object, defaultAccount, account.Path.Fields()...); err != nil {
				n.refuse("%s: %v", account.Path, err)
			}
		}
	}
	if len(d.DefaultAccounts) > 0 {
		return
	}
	for _, part := range wholeSpecs(d, object) {
		if spec, err := part.decode(); err == nil && part.spec != nil && needed(spec.ServiceAccountName+spec.DeprecatedServiceAccount != "") {
			part.spec["serviceAccountName"] = defaultAccount
		}
	}
}

// reference handles one name that lies outside any pod spec.
func (n *names) reference(ref kinds.Reference, place kinds.Place) {
	value, _ := place.Value.(string)
	if slices.Contains(ref.Except, value) {
		return
	}
	switch ref.Format {
	case kinds.InKey:
		name := place.Tail
		n.named(ref.To, &name)
		delete(place.Parent, place.Key)
		place.Parent[strings.TrimSuffix(place.Key, place.Tail)+name] = place.Value
	case kinds.CommaList:
		list := strings.Split(value, ",")
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
			n.named(ref.To, &list[i])
		}
		place.Set(strings.Join(list, ","))
	case kinds.NameAndKey:
		name, key, found := strings.Cut(strings.TrimSpace(value), ":")
		if !found {
			n.refuse("%s must be written as name:key", place.Where)
		}
		n.named(ref.To, &name, key)
		place.Set(name + ":" + key)
	default:
		var keys []string
		if key, _ := place.Parent[ref.KeyField].(string); key != "" {
			keys = []string{key}
		}
		if n.named(ref.To, &value, keys...); place.Value != "" && value == "" {
			setOrDelete(place, nil)
		} else {
			place.Set(value)
		}
	}
}
