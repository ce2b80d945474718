package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// downwardAnnotations are the annotations of a copy that answer for the host pod's metadata.
var downwardAnnotations = map[string]string{
	"metadata.name":        marks.HostNameAnnotation,
	"metadata.namespace":   marks.HostNamespaceAnnotation,
	"metadata.uid":         marks.HostUIDAnnotation,
	"metadata.labels":      marks.HostLabelsAnnotation,
	"metadata.annotations": marks.HostAnnotationsAnnotation,
}

func pointAtHost(ref *corev1.ObjectFieldSelector) {
	if annotation := downwardAnnotation(ref.FieldPath); annotation != "" {
		ref.FieldPath = "metadata.annotations['" + annotation + "']"
	}
}

// downwardAnnotation also answers for a label that stays on the host, such as one of Kueue's.
func downwardAnnotation(fieldPath string) string {
	if isHostKey(labelIn(fieldPath)) {
		return marks.HostLabelAnnotationPrefix + marks.Digest(16, fieldPath)
	}
	return downwardAnnotations[fieldPath]
}

// labelIn returns the key of the one label that a field path reads, if any.
func labelIn(fieldPath string) string {
	if key, found := strings.CutPrefix(fieldPath, "metadata.labels['"); found {
		return strings.TrimSuffix(key, "']")
	}
	return ""
}

func eachFieldRef(spec *corev1.PodSpec, visit func(*corev1.ObjectFieldSelector)) {
	files := func(items []corev1.DownwardAPIVolumeFile) {
		for _, item := range items {
			if item.FieldRef != nil {
				visit(item.FieldRef)
			}
		}
	}
	eachContainer(spec, func(c *corev1.Container) {
		for _, env := range c.Env {
			if env.ValueFrom != nil && env.ValueFrom.FieldRef != nil {
				visit(env.ValueFrom.FieldRef)
			}
		}
	})
	for _, v := range spec.Volumes {
		if v.DownwardAPI != nil {
			files(v.DownwardAPI.Items)
		}
		if v.Projected == nil {
			continue
		}
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				files(source.DownwardAPI.Items)
			}
		}
	}
}

// podAnnotations returns a copy's annotations, with the host's whole maps for a pod that reads them.
func podAnnotations(host *corev1.Pod) map[string]string {
	annotations := without(host.Annotations, isHostKey)
	eachFieldRef(&host.Spec, func(ref *corev1.ObjectFieldSelector) {
		switch ref.FieldPath {
		case "metadata.labels":
			annotations[marks.HostLabelsAnnotation] = downwardFile(host.Labels)
		case "metadata.annotations":
			annotations[marks.HostAnnotationsAnnotation] = downwardFile(without(host.Annotations, isHostKey))
		default:
			if key := labelIn(ref.FieldPath); isHostKey(key) {
				annotations[downwardAnnotation(ref.FieldPath)] = host.Labels[key]
			}
		}
	})
	return annotations
}

// downwardFile formats a map as a kubelet does.
func downwardFile(entries map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, entries[key]))
	}
	return strings.Join(lines, "\n")
}
