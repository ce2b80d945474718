package translate

import (
	"bytes"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// The renamer declares a Need for each Secret and ConfigMap that the host object names. This file cuts those down to
// what the finished copy uses, which is less if an overlay or plugin removed something, or no container mounts a volume.

// A mention is one field that names a Secret or ConfigMap.
type mention struct {
	kind     marks.ReferenceKind
	name     *string
	optional bool
	// keys are those that the field reads. None means all.
	keys []string
	// keysOptional says that the pod starts without them.
	keysOptional bool
	// unmounted says that it is in a volume which no container mounts. A kubelet does not set up such a volume.
	unmounted bool
}

// finder returns a renamer that changes nothing, and only tells of each mention that it is led to.
func (r Rules) finder(hostNamespace string, found func(mention)) *renamer {
	return &renamer{rules: r, namespace: hostNamespace, found: found}
}

func (r Rules) mentionsInPod(hostNamespace string, spec *corev1.PodSpec, mounted mounts, found func(mention)) {
	n := r.finder(hostNamespace, found)
	for i := range spec.ImagePullSecrets {
		n.named(kinds.PullSecret, &spec.ImagePullSecrets[i].Name)
	}
	for i := range spec.Volumes {
		v := &spec.Volumes[i]
		r.finder(hostNamespace, func(m mention) { found(mounted.narrow(v, m)) }).volume(&v.VolumeSource)
	}
	eachContainer(spec, n.container)
	for i := range spec.EphemeralContainers {
		n.container((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon))
	}
}

func (r Rules) mentionsInResource(hostNamespace string, d *kinds.Definition, object map[string]any, found func(mention)) {
	specs := len(wholeSpecs(d, object))
	mountedOutside, mountedAnywhere := resourceMounts(d, object)
	for i, part := range podParts(d, object) {
		// A part that cannot be read has had the workload refused, or the overlay that made it fail.
		_ = part.edit(func(spec *corev1.PodSpec) {
			byOperator := mountedOutside
			if isLooseField := i >= specs; isLooseField {
				byOperator = mountedAnywhere
			}
			r.mentionsInPod(hostNamespace, spec, mountsIn(spec).and(spec, byOperator), found)
		})
	}
	n := r.finder(hostNamespace, found)
	for _, ref := range d.References {
		if isCopied := ref.To == kinds.Secret || ref.To == kinds.PullSecret || ref.To == kinds.ConfigMap; isCopied {
			for _, place := range ref.Path.Find(object) {
				n.reference(ref, place)
			}
		}
	}
}

// A tally is what a finished copy does with one declared Need.
type tally struct {
	declared Need
	used     use
	isUsed   bool
	mentions int
}

// reference returns the part of the source that has these keys. An overlay that asks for all gets no more than the host did.
func (t *tally) reference(keys []string, whole bool) marks.Reference {
	ref := t.declared.Reference
	if !whole {
		ref.Keys = sorted(slices.Clone(keys))
	}
	return ref
}

func (t *tally) need() Need {
	return Need{Reference: t.reference(t.used.Keys, t.used.whole), Required: t.used.Required, RequiredKeys: sorted(t.used.RequiredKeys)}
}

// usedNeeds returns what a finished copy uses of the declared needs. A name depends on the keys, so it also renames the
// mentions that eachMention finds in the copy. An unmounted volume gets the name that it would have alone, which an
// ephemeral container can ask for later.
func usedNeeds[T any](r Rules, hostNamespace string, declared []Need, copied T, eachMention func(found func(mention))) []Need {
	if len(declared) == 0 {
		return nil
	}
	nameOf := func(ref marks.Reference) string { return r.Owner.ReferenceName(hostNamespace, ref) }
	tallies := map[string]*tally{}
	for _, need := range declared {
		tallies[nameOf(need.Reference)] = &tally{declared: need}
	}
	eachDeclared := func(visit func(*tally, mention)) {
		eachMention(func(m mention) {
			if t := tallies[*m.name]; t != nil && t.declared.Kind == m.kind {
				visit(t, m)
			}
		})
	}
	eachDeclared(func(t *tally, m mention) {
		t.mentions++
		if !m.unmounted {
			t.isUsed = true
			t.used.add(m)
		}
	})

	var text []byte
	if r.Adapt != nil {
		text, _ = json.Marshal(copied) // It was decoded from JSON, so it encodes.
	}
	var needs []Need
	for _, need := range declared {
		name := nameOf(need.Reference)
		// A plugin may move a name to a field that farnode does not know, such as an annotation for a webhook.
		if isNamedElsewhere := bytes.Count(text, []byte(name)) > tallies[name].mentions; isNamedElsewhere {
			needs = append(needs, need)
			delete(tallies, name)
		} else if tallies[name].isUsed {
			needs = append(needs, tallies[name].need())
		}
	}
	eachDeclared(func(t *tally, m mention) {
		if m.unmounted {
			*m.name = nameOf(t.reference(m.keys, len(m.keys) == 0))
		} else {
			*m.name = nameOf(t.reference(t.used.Keys, t.used.whole))
		}
	})
	return needs
}

// namedIn returns those of needs whose copies an object names.
func (r Rules) namedIn(hostNamespace string, object map[string]any, needs []Need) []Need {
	text, _ := json.Marshal(object) // It was decoded from JSON, so it encodes.
	return slices.DeleteFunc(slices.Clone(needs), func(need Need) bool {
		return !bytes.Contains(text, []byte(r.Owner.ReferenceName(hostNamespace, need.Reference)))
	})
}

// lateNeeds returns what an ephemeral container needs for the volumes that it is the first to mount.
// The remote may have changed its pod, so it gets nothing that the host's volume of the same name lacks.
func (r Rules) lateNeeds(host, remote *corev1.Pod, added *corev1.Container) (needs []Need) {
	mentionsIn := func(volumes []corev1.Volume, name string) (all []mention) {
		if at := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == name }); at >= 0 {
			r.finder(host.Namespace, func(m mention) { all = append(all, m) }).volume(volumes[at].VolumeSource.DeepCopy())
		}
		return all
	}
	unmounted := unmountedVolumes(&remote.Spec)
	for _, mount := range added.VolumeMounts {
		for _, wanted := range mentionsIn(unmounted, mount.Name) {
			for _, offered := range mentionsIn(host.Spec.Volumes, mount.Name) {
				u := use{Need: Need{Reference: marks.Reference{Kind: offered.kind, Name: *offered.name}}}
				u.add(wanted)
				u.Keys, u.RequiredKeys = sorted(u.Keys), sorted(u.RequiredKeys)
				if offered.covers(wanted) && r.Owner.ReferenceName(host.Namespace, u.Reference) == *wanted.name {
					needs = append(needs, u.Need)
				}
			}
		}
	}
	return needs
}

// covers reports whether a mention reads every key that another does.
func (m mention) covers(other mention) bool {
	if len(m.keys) == 0 {
		return true
	}
	return len(other.keys) > 0 && !slices.ContainsFunc(other.keys, func(key string) bool { return !slices.Contains(m.keys, key) })
}
