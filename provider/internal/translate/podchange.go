package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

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
		Labels: without(host.Labels, isHostKey), Annotations: podAnnotations(host),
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
	return []PodChange{r.podEdit(editMetadata), r.podEdit(editImages), r.podEdit(editDeadline), r.podEdit(editTolerations), r.podResize}
}

// podEdit is one patch in the making. An edit brings its part of sent up to now, and puts the difference in the patch.
type podEdit struct {
	podPatch
	host, copied *corev1.Pod
	sent, now    podState
}

func (r Rules) podEdit(edit func(*podEdit)) PodChange {
	return func(host, copied *corev1.Pod) ([]PodPatch, error) {
		e := podEdit{host: host, copied: copied, sent: lastSent[podState](copied), now: r.podState(host)}
		e.Metadata.Annotations = map[string]*string{}
		if edit(&e); wasSent(e.sent, copied) {
			return nil, nil
		}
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
	e.Metadata.Labels = changedEntries(e.sent.Labels, e.now.Labels, e.now.Labels)
	e.Metadata.Annotations = changedEntries(e.sent.Annotations, e.now.Annotations, podAnnotations(e.host))
	e.sent.Labels, e.sent.Annotations = e.now.Labels, e.now.Annotations
}

func editImages(e *podEdit) {
	e.patchContainers(e.copied, func(c *containerPatch) {
		if e.now.Images[c.Name] != e.sent.Images[c.Name] {
			c.Image = e.now.Images[c.Name]
		}
	})
	e.sent.Images = e.now.Images
}

func editDeadline(e *podEdit) {
	e.Spec.ActiveDeadlineSeconds, e.sent.Deadline = e.now.Deadline, e.now.Deadline
}

func editTolerations(e *podEdit) {
	e.Spec.Tolerations, e.sent.Tolerations = mergeTolerations(e.copied.Spec.Tolerations, e.now.Tolerations), e.now.Tolerations
}

// podResize returns the patches that resize the copy and then note that it was. They may be none.
func (r Rules) podResize(host, copied *corev1.Pod) ([]PodPatch, error) {
	state, wanted := lastSent[podState](copied), r.podState(host).Resources
	if equality.Semantic.DeepEqual(state.Resources, wanted) {
		return nil, nil
	}
	changed := func(name string) *corev1.ResourceRequirements {
		if resources := wanted[name]; !equality.Semantic.DeepEqual(state.Resources[name], resources) {
			return &resources
		}
		return nil
	}
	var resize, note podPatch
	resize.patchContainers(copied, func(c *containerPatch) { c.Resources = changed(c.Name) })
	resize.Spec.Resources = changed("")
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
	for key := range old {
		if _, kept := now[key]; !kept {
			changed[key] = nil
		}
	}
	for key, value := range now {
		if was, had := old[key]; !had || was != value {
			changed[key] = new(values[key])
		}
	}
	return changed
}

// mergeTolerations follows the API: a toleration can be added or have its seconds changed, but not be removed.
func mergeTolerations(remote, host []corev1.Toleration) []corev1.Toleration {
	merged := slices.Clone(remote)
	for _, t := range host {
		if at := slices.IndexFunc(merged, func(m corev1.Toleration) bool { return m.MatchToleration(&t) }); at >= 0 {
			merged[at] = t
		} else {
			merged = append(merged, t)
		}
	}
	return merged
}

// NewEphemeralContainers returns those of the host pod that the remote's pod lacks.
func NewEphemeralContainers(host, remote *corev1.Pod) []corev1.EphemeralContainer {
	return slices.DeleteFunc(slices.Clone(host.Spec.EphemeralContainers), func(c corev1.EphemeralContainer) bool {
		return slices.ContainsFunc(remote.Spec.EphemeralContainers, func(r corev1.EphemeralContainer) bool { return r.Name == c.Name })
	})
}

// EphemeralContainer returns the patch that adds one of the host pod's ephemeral containers to the remote's pod.
func (r Rules) EphemeralContainer(host, remote *corev1.Pod, added corev1.EphemeralContainer) (Copy[PodPatch], error) {
	spec := corev1.PodSpec{
		Volumes:    slices.Clone(host.Spec.Volumes),
		Containers: []corev1.Container{corev1.Container(added.DeepCopy().EphemeralContainerCommon)},
	}
	stripIdentity(&spec)
	if spec.Volumes = nil; !marks.IsShadow(host) {
		eachFieldRef(&spec, pointAtHost)
	}
	needs, _, err := r.rename(host.Namespace, func(n *names) { n.podSpec(&spec) })
	if err != nil {
		return Copy[PodPatch]{}, err
	}
	added.EphemeralContainerCommon = corev1.EphemeralContainerCommon(spec.Containers[0])
	var p podPatch
	p.Spec.EphemeralContainers = append(slices.Clone(remote.Spec.EphemeralContainers), added)
	patch, err := p.on(remote, "ephemeralcontainers")
	return Copy[PodPatch]{Object: patch, Needs: needs}, err
}
