package translate

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/marks"
)

// podState is all of a host pod that can change, apart from ephemeral containers. It is stored in marks.SentAnnotation.
type podState struct {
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
		Labels: r.podLabels(host.Labels), Annotations: r.podAnnotations(host),
		Images: map[string]string{}, Resources: map[string]corev1.ResourceRequirements{},
		Deadline: host.Spec.ActiveDeadlineSeconds, Tolerations: r.podTolerations(host),
	}
	for key, value := range s.Annotations {
		s.Annotations[key] = marks.Digest(12, value)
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
	return wasSent(r.podState(host), copied) && len(NewEphemeralContainers(host, copied)) == 0
}

// A PodChange returns the patches for one thing that the host changed since the last send. They may be none.
type PodChange func(host, copied *corev1.Pod) ([]PodPatch, error)

// PodChanges are sent one by one, so that a change that the remote refuses holds up no other.
func (r Rules) PodChanges() []PodChange {
	return []PodChange{r.podEdit(editMetadata), r.podEdit(editImages), r.podDeadline, r.podEdit(editTolerations), r.podResize}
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
	if r.Adapt != nil {
		copied, err := r.allowedPod(host)
		return copied.Object, err
	}
	values := *host
	values.Labels, values.Annotations = r.podLabels(host.Labels), r.podAnnotations(host)
	values.Spec.Tolerations = r.podTolerations(host)
	return &values, nil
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
		try := func(values *corev1.Pod) podEdit {
			e := podEdit{copied: copied, sent: lastSent[podState](copied), now: r.podState(host), values: values}
			e.Metadata.Annotations = map[string]*string{}
			edit(&e)
			return e
		}
		// Plugins are asked only if there is something to send.
		if wasSent(try(host).sent, copied) {
			return nil, nil
		}
		values, err := r.podValues(host)
		if err != nil {
			return nil, err
		}
		e := try(values)
		sent, err := encodeSent(e.sent)
		if err != nil {
			return nil, err
		}
		e.Metadata.Annotations[marks.SentAnnotation] = &sent
		patch, err := e.on(copied)
		return []PodPatch{patch}, err
	}
}

func editMetadata(e *podEdit) {
	e.Metadata.Labels = changedEntries(e.sent.Labels, e.now.Labels, e.values.Labels)
	e.Metadata.Annotations = changedEntries(e.sent.Annotations, e.now.Annotations, e.values.Annotations)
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
	state := lastSent[podState](copied)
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
	sent, err := encodeSent(state)
	if err != nil {
		return nil, err
	}
	note.Metadata.Annotations = map[string]*string{marks.SentAnnotation: &sent}
	second, err := note.on(copied)
	return []PodPatch{first, second}, err
}

// changedEntries compares two maps and takes the new values from a third. Nil deletes.
func changedEntries(old, now, values map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range labels.Merge(old, now) {
		was, had := old[key]
		is, has := now[key]
		if had == has && was == is {
			continue
		}
		changed[key] = nil
		if value, wanted := values[key]; wanted {
			changed[key] = &value
		}
	}
	return changed
}
