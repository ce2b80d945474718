package translate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// ManagedBy is the only value besides their own names that operators accept in managedBy.
const ManagedBy = "kueue.x-k8s.io/multikueue"

// Payload returns all of a host object that is for the remote, before translation. It is what
// marks.SentAnnotation seals, so a change of config or an upgrade of farnode is never taken for the user's.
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

// Resource returns the copy of a custom resource. admitted is its Payload, with what the host adds to its pods.
func (r Rules) Resource(d *kinds.Definition, host, admitted *unstructured.Unstructured) (Copy[*unstructured.Unstructured], error) {
	if err := r.refuseFirst(r.violationsIn(d, admitted)); err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	copied, err := r.resource(d, host, admitted)
	if err == nil {
		err = cmp.Or(r.checkJobBesideTenants(d, copied.Object), refuseUncounted(d, host.Object))
	}
	if err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	if err := r.noteSent(copied.Object, host, Payload(host).Object, known(copied.Needs)); err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	r.stamp(copied.Object, d.Resource.Kind, host)
	noteHostAPI(r, copied)
	return copied, nil
}

func (r Rules) noteSent(copied, host *unstructured.Unstructured, payload map[string]any, needs []Need) error {
	sent, err := encodeSent(r, host, payload, needs, copied.GetAnnotations())
	setSent(copied, sent)
	return err
}

// resource translates a Payload, and leaves it unmarked.
func (r Rules) resource(d *kinds.Definition, host, payload *unstructured.Unstructured) (Copy[*unstructured.Unstructured], error) {
	r = r.withinFieldsOf(d)
	copied := payload.DeepCopy()
	object := copied.Object
	if err := cmp.Or(r.layOut(d, object), r.refusal(d, object), r.refuseGates(d, object)); err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	for _, place := range d.ManagedBy.Find(object) {
		if place.Value == ManagedBy {
			delete(place.Parent, place.Key)
		}
	}
	stripPodMetadata(d, object)
	listedPods, err := r.markHostAccounts(d, object, payload.GetNamespace())
	if err := cmp.Or(err, r.mapJobNetworks(d, object, payload.GetNamespace())); err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	serviceNotes := r.keepServicesInside(d, object)
	labelNotes := r.stripJobLabels(d, object)
	node := LabelsOf(r.Config)
	declared, notes, err := r.rename(payload.GetNamespace(), func(n *renamer) {
		if !n.writing {
			n.defaultAccounts(d, object)
		}
		for _, part := range podParts(d, object) {
			err := part.edit(func(spec *corev1.PodSpec) {
				node.strip(spec)
				stripKueueGates(spec)
				n.podSpec(spec)
			})
			if err != nil {
				n.refuse("%v", err)
			}
		}
		for _, ref := range d.References {
			for _, place := range ref.Path.Find(object) {
				n.reference(ref, place)
			}
		}
		n.schedulerKeys(d, object)
	})
	copied.SetNamespace(r.Namespace(payload.GetNamespace()))
	if err == nil {
		copied.Object, err = r.adapt(d, host.Object, object, host.GetNamespace())
	}
	if err == nil {
		err = r.leadJobToHostAPI(d, copied.Object, host.GetNamespace(), listedPods)
	}
	if err == nil {
		copied.Object, err = r.withHostAliases(d, copied.Object, host.GetNamespace())
	}
	var nameNotes, overrideNotes []string
	if err == nil {
		nameNotes, err = r.fitJob(d, copied, host.GetNamespace())
	}
	if err == nil {
		overrideNotes, err = r.fitOverrides(d, host, copied.Object)
	}
	if err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	r.markPods(d, copied.Object, host.GetNamespace())
	finishImpliedPods(d, copied.Object)
	_, impliedNotes, err := r.rename(payload.GetNamespace(), func(n *renamer) { n.unwrittenPods(d, copied.Object) })
	if err != nil {
		return Copy[*unstructured.Unstructured]{}, err
	}
	needs := usedNeeds(r, host.GetNamespace(), declared, copied.Object, func(found func(mention)) {
		r.mentionsInResource(host.GetNamespace(), d, copied.Object, found)
	})
	notes = sorted(slices.Concat(notes, serviceNotes, labelNotes, nameNotes, overrideNotes, impliedNotes))
	return Copy[*unstructured.Unstructured]{Object: copied, Needs: needs, Notes: notes, UsesHostAPI: listedPods > 0, declared: declared}, nil
}

func (r Rules) refusal(d *kinds.Definition, object map[string]any) error {
	refusals := slices.Concat(d.Refuse, r.claimRefusals(d), r.tenantRefusals(d))
	if r.Config.Remote.Namespace != "" && !r.Config.Allow.OperatorRoles {
		for _, path := range d.OperatorRoles {
			refusals = append(refusals, kinds.Refusal{Condition: kinds.Condition{Path: path},
				Because: "the operator would give the job rights to the whole shared remote namespace; see allow.operatorRoles in farnode's config"})
		}
	}
	for _, refusal := range refusals {
		if setsAny(object, refusal.Unless) {
			continue
		}
		for _, place := range refusal.Path.Find(object) {
			if !isSet(place) {
				continue
			}
			if err := r.refuse("%s cannot be forwarded%s: %s", place.Where, withoutAny(refusal.Unless), refusal.Because); err != nil {
				return err
			}
		}
	}
	return nil
}

// withoutAny names, for a refusal, the fields that would lift it.
func withoutAny(paths []kinds.Path) (text string) {
	joint := " without "
	for _, path := range paths {
		text += joint + path.String()
		joint = " or "
	}
	return text
}

func setsAny(object map[string]any, paths []kinds.Path) bool {
	return slices.ContainsFunc(paths, func(path kinds.Path) bool { return slices.ContainsFunc(path.Find(object), isSet) })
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

// stripPodMetadata keeps the operator's pods and Services from being taken for somebody's copies.
func stripPodMetadata(d *kinds.Definition, object map[string]any) {
	strip := func(value any) {
		entries, _ := value.(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return isHostKey(key) })
	}
	for _, service := range d.Services {
		stripHostKeys(service.Metadata, object)
	}
	// Such as those of a Job's template.
	eachMetadataMap(object["spec"], func(entries map[string]any) { strip(entries) })
	for _, path := range slices.Concat(d.EmbeddedMetadata(), d.ChildMetadata) {
		for _, place := range path.Find(object) {
			strip(place.Value)
		}
	}
	for _, pod := range d.Pods {
		stripHostKeys(slices.Concat(pod.LabelKeys, pod.AnnotationKeys), object)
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

// stripHostKeys is for paths to map entries whose key ends in that of a label or an annotation.
func stripHostKeys(paths []kinds.Path, object map[string]any) {
	for _, path := range paths {
		for _, place := range path.Find(object) {
			if isHostKey(place.Tail) {
				delete(place.Parent, place.Key)
			}
		}
	}
}
