package translate

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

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

// PodPatch is a strategic merge patch for a pod on the remote.
type PodPatch struct {
	// Subresources is empty for the pod itself.
	Subresources []string
	Data         []byte
}

type podPatch struct {
	Metadata struct {
		// UID makes the patch fail on another pod of the same name.
		UID         types.UID          `json:"uid"`
		Labels      map[string]*string `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		InitContainers        []containerPatch             `json:"initContainers,omitempty"`
		Containers            []containerPatch             `json:"containers,omitempty"`
		EphemeralContainers   []corev1.EphemeralContainer  `json:"ephemeralContainers,omitempty"`
		ActiveDeadlineSeconds *int64                       `json:"activeDeadlineSeconds,omitempty"`
		Tolerations           []corev1.Toleration          `json:"tolerations,omitempty"`
		Resources             *corev1.ResourceRequirements `json:"resources,omitempty"`
		SchedulingGates       []gatePatch                  `json:"schedulingGates,omitempty"`
	} `json:"spec,omitzero"`
}

type containerPatch struct {
	Name      string                       `json:"name"`
	Image     string                       `json:"image,omitempty"`
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

type gatePatch struct {
	Name      string `json:"name"`
	Directive string `json:"$patch"`
}

func (p podPatch) on(copied *corev1.Pod, subresources ...string) (PodPatch, error) {
	p.Metadata.UID = copied.UID
	data, err := json.Marshal(p)
	return PodPatch{Subresources: subresources, Data: data}, err
}

// patchContainers lists every container of the copy if any changes: a patch that names only some can reorder them.
func (p *podPatch) patchContainers(copied *corev1.Pod, change func(*containerPatch)) {
	list := func(containers []corev1.Container) []containerPatch {
		patches, changed := make([]containerPatch, len(containers)), false
		for i, c := range containers {
			patches[i].Name = c.Name
			change(&patches[i])
			changed = changed || patches[i] != containerPatch{Name: c.Name}
		}
		if !changed {
			return nil
		}
		return patches
	}
	p.Spec.InitContainers, p.Spec.Containers = list(copied.Spec.InitContainers), list(copied.Spec.Containers)
}

// Ungate returns the patch that lets a copy run.
func Ungate(copied *corev1.Pod) (PodPatch, error) {
	var p podPatch
	p.Spec.SchedulingGates = []gatePatch{{Name: marks.Gate, Directive: "delete"}}
	return p.on(copied)
}

// PodIsCurrent reports whether the copy has every change of the host pod.
func (r Rules) PodIsCurrent(host, copied *corev1.Pod) bool {
	return wasSent(r.podState(host), copied) && len(NewEphemeralContainers(host, copied)) == 0
}

// PodEdit returns the patch for what the host changed since the last send, resources aside. It may be none.
func (r Rules) PodEdit(host, copied *corev1.Pod) ([]PodPatch, error) {
	old, now := lastSent[podState](copied), r.podState(host)
	if now.Resources = old.Resources; wasSent(now, copied) {
		return nil, nil
	}
	sent, err := encodeSent(now)
	if err != nil {
		return nil, err
	}
	wanted, err := r.podValues(host)
	if err != nil {
		return nil, err
	}
	var p podPatch
	p.Metadata.Labels = changedEntries(old.Labels, now.Labels, wanted.Labels)
	p.Metadata.Annotations = changedEntries(old.Annotations, now.Annotations, wanted.Annotations)
	p.Metadata.Annotations[marks.SentAnnotation] = &sent
	p.patchContainers(copied, func(c *containerPatch) {
		if now.Images[c.Name] != old.Images[c.Name] {
			c.Image = containerNamed(&wanted.Spec, c.Name).Image
		}
	})
	if !equality.Semantic.DeepEqual(old.Deadline, now.Deadline) {
		p.Spec.ActiveDeadlineSeconds = wanted.Spec.ActiveDeadlineSeconds
	}
	if !equality.Semantic.DeepEqual(old.Tolerations, now.Tolerations) {
		p.Spec.Tolerations = mergeTolerations(copied.Spec.Tolerations, wanted.Spec.Tolerations)
	}
	patch, err := p.on(copied)
	return []PodPatch{patch}, err
}

// PodResize returns the patches that resize the copy and then note that it was. They may be none.
func (r Rules) PodResize(host, copied *corev1.Pod) ([]PodPatch, error) {
	state, wanted := lastSent[podState](copied), r.podState(host).Resources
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

// podValues returns a pod with the values to send for the fields that the host changes.
func (r Rules) podValues(host *corev1.Pod) (*corev1.Pod, error) {
	if r.Adapt != nil {
		copied, err := r.Pod(host)
		return copied.Object, err
	}
	values := *host
	values.Annotations, values.Spec.Tolerations = podAnnotations(host), r.podTolerations(host)
	return &values, nil
}

// changedEntries compares two maps and takes the new values from a third. Nil deletes.
func changedEntries(old, now, values map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range labels.Merge(old, now) {
		was, had := old[key]
		if is, has := now[key]; had == has && was == is {
			continue
		}
		changed[key] = nil
		if value, wanted := values[key]; wanted {
			changed[key] = &value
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
	rewriter(r.Config.Rewrites).podSpec(&spec)
	added.EphemeralContainerCommon = corev1.EphemeralContainerCommon(spec.Containers[0])
	var p podPatch
	p.Spec.EphemeralContainers = append(slices.Clone(remote.Spec.EphemeralContainers), added)
	patch, err := p.on(remote, "ephemeralcontainers")
	return Copy[PodPatch]{Object: patch, Needs: needs}, err
}
