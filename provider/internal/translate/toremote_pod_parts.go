package translate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/marks"
)

// This file takes a pod's changes apart, for when its copy cannot have all of them.

// A Part is what a change is about. Name is that of the label, annotation or container, if Field has several.
type Part struct{ Field, Name string }

// The fields of a pod that can change.
const (
	fieldLabel       = "label"
	fieldAnnotation  = "annotation"
	fieldImage       = "image"
	fieldResources   = "resources"
	fieldDeadline    = "activeDeadlineSeconds"
	fieldTolerations = "tolerations"
	fieldEphemeral   = "ephemeral container"
)

// EphemeralPart stands for one container of kubectl debug.
func EphemeralPart(name string) Part { return Part{fieldEphemeral, name} }

func (p Part) String() string {
	switch {
	case p.Name == "":
		return p.Field
	case p.Field == fieldImage, p.Field == fieldResources:
		return fmt.Sprintf("%s of container %q", p.Field, p.Name)
	default:
		return fmt.Sprintf("%s %q", p.Field, p.Name)
	}
}

// PodStateID is the same for two versions of a host pod that would have the same changes sent.
func (r Rules) PodStateID(host *corev1.Pod) string {
	data, _ := json.Marshal(r.podState(host)) // Its fields always encode.
	return string(data)
}

// UnsentParts returns what the host has changed since the last send, apart from ephemeral containers.
func (r Rules) UnsentParts(host, copied *corev1.Pod) []Part {
	last, now := r.lastPodState(host, copied), r.podState(host)
	// The keys that farnode derives follow those that they are derived from.
	parts := slices.Concat(
		changedParts(fieldLabel, without(last.Labels, isHostKey), without(now.Labels, isHostKey)),
		changedParts(fieldAnnotation, without(last.Annotations, isHostKey), without(now.Annotations, isHostKey)),
		changedParts(fieldImage, last.Images, now.Images), changedParts(fieldResources, last.Resources, now.Resources))
	if !equality.Semantic.DeepEqual(last.Deadline, now.Deadline) {
		parts = append(parts, Part{Field: fieldDeadline})
	}
	if !equality.Semantic.DeepEqual(last.Tolerations, now.Tolerations) {
		parts = append(parts, Part{Field: fieldTolerations})
	}
	return parts
}

func changedParts[V any](field string, last, now map[string]V) (parts []Part) {
	all := map[string]V{}
	maps.Copy(all, last)
	maps.Copy(all, now)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		was, had := last[name]
		is, has := now[name]
		if had != has || !equality.Semantic.DeepEqual(was, is) {
			parts = append(parts, Part{field, name})
		}
	}
	return parts
}

// WithOnlyPart returns the host pod as it would be if only one of its UnsentParts had been changed.
func (r Rules) WithOnlyPart(host, copied *corev1.Pod, only Part) *corev1.Pod {
	pod, last := host.DeepCopy(), r.lastPodState(host, copied)
	pod.Labels, pod.Annotations = labels.Merge(pod.Labels, nil), labels.Merge(pod.Annotations, nil)
	for _, part := range r.UnsentParts(host, copied) {
		if part != only {
			last.undo(pod, copied, part)
		}
	}
	return pod
}

// undo sets one part of a pod back to this state.
func (s podState) undo(pod, copied *corev1.Pod, part Part) {
	inContainer := func(edit func(*corev1.Container)) {
		eachContainer(&pod.Spec, func(c *corev1.Container) {
			if c.Name == part.Name {
				edit(c)
			}
		})
	}
	switch part.Field {
	case fieldLabel:
		delete(pod.Labels, part.Name)
		if value, had := s.Labels[part.Name]; had {
			pod.Labels[part.Name] = value
		}
	case fieldAnnotation:
		s.undoAnnotation(pod, copied, part.Name)
	case fieldImage:
		inContainer(func(c *corev1.Container) { c.Image = s.Images[part.Name] })
	case fieldResources:
		s.undoPodResources(pod, part.Name)
		inContainer(func(c *corev1.Container) { c.Resources = s.Resources[part.Name] })
	case fieldDeadline:
		pod.Spec.ActiveDeadlineSeconds = s.Deadline
	case fieldTolerations:
		pod.Spec.Tolerations = s.Tolerations
	}
}

// undoAnnotation takes the old value from the copy, as the state has only its digest. It does nothing if the copy has another.
func (s podState) undoAnnotation(pod, copied *corev1.Pod, key string) {
	switch digest, had := s.Annotations[key]; {
	case !had:
		delete(pod.Annotations, key)
	case digest == marks.Digest(annotationDigestSize, copied.Annotations[key]):
		pod.Annotations[key] = copied.Annotations[key]
	}
}

func (s podState) undoPodResources(pod *corev1.Pod, name string) {
	if name != "" {
		return
	}
	pod.Spec.Resources = nil
	if resources, had := s.Resources[""]; had {
		pod.Spec.Resources = &resources
	}
}
