package translate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/marks"
)

const annotationDigestSize = 12

// podState is all of a host pod that can change, apart from ephemeral containers. It is stored in marks.SentAnnotation.
type podState struct {
	// Labels have the host's values, so that a key that becomes a job label is no change to a running copy's.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations holds digests of the values.
	Annotations map[string]string   `json:"annotations,omitempty"`
	Images      map[string]string   `json:"images,omitempty"`
	Deadline    *int64              `json:"deadline,omitempty"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Resources are by container. Those of the whole pod have an empty name.
	Resources map[string]corev1.ResourceRequirements `json:"resources,omitempty"`
}

func (r Rules) podState(host *corev1.Pod) podState {
	s := podState{
		Labels: without(host.Labels, isHostKey), Annotations: r.podAnnotations(host),
		Images: map[string]string{}, Resources: map[string]corev1.ResourceRequirements{},
		Deadline: deadlineLeft(host), Tolerations: r.podTolerations(host),
	}
	maps.Copy(s.Labels, r.selectorLabels(s.Labels))
	for key, value := range s.Annotations {
		s.Annotations[key] = marks.Digest(annotationDigestSize, value)
	}
	eachContainer(&host.Spec, func(c *corev1.Container) {
		s.Images[c.Name] = c.Image
		if c.Resources.Size() > 0 {
			s.Resources[c.Name] = c.Resources
		}
	})
	if host.Spec.Resources != nil {
		s.Resources[""] = *host.Spec.Resources
	}
	return s
}

// PodIsCurrent reports whether the copy has every change of the host pod.
func (r Rules) PodIsCurrent(host, copied *corev1.Pod) bool {
	return wasSent(r, r.podState(host), host, copied) && len(NewEphemeralContainers(host, copied)) == 0
}

// AssumedPodSent returns a marks.SentAnnotation for a copy that has lost its own. It takes the images and the resources
// as sent, since to send them again could undo the remote's admission and restart a container. So it does an annotation
// that would be refused today, which the copy may have had from its start. The rest is sent again.
func (r Rules) AssumedPodSent(host, copied *corev1.Pod) (string, error) {
	now := r.podState(host)
	assumed := podState{Annotations: map[string]string{}, Images: now.Images, Resources: now.Resources}
	for key := range r.submitted(host).refusedAnnotations {
		assumed.Annotations[key] = now.Annotations[key]
	}
	return encodeSent(r, host, assumed, nil, copied.Annotations)
}

func (r Rules) lastPodState(host, copied *corev1.Pod) podState {
	state, _ := stateIn(r.readSent(host, copied), r.podState(host))
	return state
}

// notePodState adds to a patch the annotation which says that the copy has this state.
func (r Rules) notePodState(p *podPatch, host, copied *corev1.Pod, state podState) error {
	annotations := labels.Merge(copied.Annotations, nil)
	for key, value := range p.Metadata.Annotations {
		annotations[key] = ptr.Deref(value, "")
	}
	sent, err := encodeSent(r, host, state, r.readSent(host, copied).Needs, annotations)
	if p.Metadata.Annotations == nil {
		p.Metadata.Annotations = map[string]*string{}
	}
	p.Metadata.Annotations[marks.SentAnnotation] = &sent
	return err
}

// A PodChange returns the patches for one thing that the host changed since the last send. They may be none.
type PodChange func(host, copied *corev1.Pod) ([]PodPatch, error)

// PodChanges are sent one by one, so that a change that the remote refuses holds up no other.
func (r Rules) PodChanges() []PodChange {
	return []PodChange{
		r.podLabelsAndAnnotations, r.podRefusedAnnotations, r.podEdit(editImages), r.podDeadline, r.podEdit(editTolerations), r.podResize,
	}
}

// podEdit is one patch in the making. An edit brings its part of sent up to now, and puts the difference in the patch.
type podEdit struct {
	podPatch
	copied    *corev1.Pod
	sent, now podState
	// values holds what to send for the fields that differ.
	values *corev1.Pod
}

// podValues returns the host pod as overlays and plugins would have it.
func (r Rules) podValues(host *corev1.Pod) (*corev1.Pod, error) {
	// What would get a new pod refused is no reason to hold up a change to one that runs.
	host = r.submitted(host).pod
	host.Spec.ActiveDeadlineSeconds = deadlineLeft(host)
	// Nor does a change depend on whether its account is listed by now.
	r.accountsLeftAlone = []string{accountIn(&host.Spec)}
	if r.Adapt != nil {
		copied, err := r.allowedPod(host)
		return copied.Object, err
	}
	values := *host
	values.Labels, values.Annotations = r.podLabels(host.Labels), r.podAnnotations(host)
	maps.Copy(values.Labels, r.selectorLabels(values.Labels))
	values.Spec.Tolerations = r.podTolerations(host)
	return &values, nil
}

// podLabelsAndAnnotations leaves an annotation that is refused as the copy has it, and as it was last sent.
func (r Rules) podLabelsAndAnnotations(host, copied *corev1.Pod) ([]PodPatch, error) {
	refused := r.submitted(host).refusedAnnotations
	return r.podEdit(func(e *podEdit) {
		for key := range refused {
			setOrDeleteEntry(e.now.Annotations, key, e.sent.Annotations[key])
		}
		editMetadata(e)
	})(host, copied)
}

// podRefusedAnnotations sends nothing. It returns the refusal of an annotation that the host has changed.
func (r Rules) podRefusedAnnotations(host, copied *corev1.Pod) ([]PodPatch, error) {
	refused := r.submitted(host).refusedAnnotations
	for _, key := range slices.Sorted(maps.Keys(refused)) {
		if r.lastPodState(host, copied).Annotations[key] != r.podState(host).Annotations[key] {
			return nil, refused[key]
		}
	}
	return nil, nil
}

// podDeadline lets the host stop a pod even while a plugin fails on it.
func (r Rules) podDeadline(host, copied *corev1.Pod) ([]PodPatch, error) {
	patches, err := r.podEdit(editDeadline)(host, copied)
	if err != nil {
		r.Adapt = nil
		return r.podEdit(editDeadline)(host, copied)
	}
	return patches, nil
}

func (r Rules) podEdit(edit func(*podEdit)) PodChange {
	return func(host, copied *corev1.Pod) ([]PodPatch, error) {
		last := r.lastPodState(host, copied)
		try := func(values *corev1.Pod) podEdit {
			e := podEdit{copied: copied, sent: last, now: r.podState(host), values: values}
			edit(&e)
			return e
		}
		// Plugins are asked only if there is something to send.
		if equality.Semantic.DeepEqual(try(host).sent, last) {
			return nil, nil
		}
		values, err := r.podValues(host)
		if err != nil {
			return nil, err
		}
		e := try(values)
		if err := r.notePodState(&e.podPatch, host, copied, e.sent); err != nil {
			return nil, err
		}
		patch, err := e.on(copied)
		return []PodPatch{patch}, err
	}
}

func editMetadata(e *podEdit) {
	// Once a key is no job label any more, Services select by its value on the host again. So that is sent anew.
	wasJobLabel := func(key string) bool {
		_, had := e.sent.Labels[marks.SelectorLabel(key)]
		_, has := e.now.Labels[marks.SelectorLabel(key)]
		_, stays := e.now.Labels[key]
		return had && !has && stays
	}
	e.Metadata.Labels = changedEntries(without(e.sent.Labels, wasJobLabel), e.now.Labels, e.values.Labels, e.copied.Labels)
	e.Metadata.Annotations = changedEntries(e.sent.Annotations, e.now.Annotations, e.values.Annotations, e.copied.Annotations)
	// The copy's spec reads these for as long as it runs.
	maps.DeleteFunc(e.Metadata.Annotations, func(key string, value *string) bool {
		return value == nil && strings.HasPrefix(key, marks.HostEntryPrefix)
	})
	if _, has := e.copied.Annotations[marks.HostAnnotationsAnnotation]; !has && !hasRoomForMarks(e.values.Annotations) {
		// fitDownwardAPI left it out.
		delete(e.Metadata.Annotations, marks.HostAnnotationsAnnotation)
	}
	e.sent.Labels, e.sent.Annotations = e.now.Labels, e.now.Annotations
}

func editImages(e *podEdit) {
	e.patchContainers(e.copied, func(c *containerPatch) {
		if e.now.Images[c.Name] != e.sent.Images[c.Name] {
			c.Image = containerNamed(&e.values.Spec, c.Name).Image
		}
	})
	e.sent.Images = e.now.Images
}

func editDeadline(e *podEdit) {
	e.Spec.ActiveDeadlineSeconds = e.values.Spec.ActiveDeadlineSeconds
	e.sent.Deadline = e.now.Deadline
}

func editTolerations(e *podEdit) {
	e.Spec.Tolerations = mergeTolerations(e.copied.Spec.Tolerations, e.values.Spec.Tolerations)
	e.sent.Tolerations = e.now.Tolerations
}

// podResize returns the patches that resize the copy and then note that it was. They may be none.
func (r Rules) podResize(host, copied *corev1.Pod) ([]PodPatch, error) {
	state := r.lastPodState(host, copied)
	wanted := r.podState(host).Resources
	if equality.Semantic.DeepEqual(state.Resources, wanted) {
		return nil, nil
	}
	values, err := r.podValues(host)
	if err != nil {
		return nil, err
	}
	changed := func(name string, resources *corev1.ResourceRequirements) *corev1.ResourceRequirements {
		if equality.Semantic.DeepEqual(state.Resources[name], wanted[name]) {
			return nil
		}
		return resources
	}
	var resize, note podPatch
	resize.patchContainers(copied, func(c *containerPatch) {
		c.Resources = changed(c.Name, new(containerNamed(&values.Spec, c.Name).Resources))
	})
	resize.Spec.Resources = changed("", values.Spec.Resources)
	first, err := resize.on(copied, "resize")
	if err != nil {
		return nil, err
	}
	state.Resources = wanted
	if err := r.notePodState(&note, host, copied, state); err != nil {
		return nil, err
	}
	second, err := note.on(copied)
	return []PodPatch{first, second}, err
}

// changedEntries compares two maps and takes the new values from a third. Nil deletes.
// A key that neither the values nor the copy has is left out, as an overlay keeps it on the host.
func changedEntries(old, now, values, copied map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range labels.Merge(old, now) {
		was, had := old[key]
		is, has := now[key]
		if had == has && was == is {
			continue
		}
		if value, wanted := values[key]; wanted {
			changed[key] = &value
		} else if _, isOnCopy := copied[key]; isOnCopy {
			changed[key] = nil
		}
	}
	return changed
}
