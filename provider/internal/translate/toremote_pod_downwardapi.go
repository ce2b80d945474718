package translate

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

const namespacePath = "metadata.namespace"

// downwardAnnotations are the annotations of a copy that answer for the host pod's metadata.
var downwardAnnotations = map[string]string{
	"metadata.name":        marks.HostNameAnnotation,
	namespacePath:          marks.HostNamespaceAnnotation,
	"metadata.uid":         marks.HostUIDAnnotation,
	"metadata.labels":      marks.HostLabelsAnnotation,
	"metadata.annotations": marks.HostAnnotationsAnnotation,
}

var entryPath = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.+)'\]$`)

// hostEntry reads a path to one label or annotation that stays on the host, such as Kueue's, or has another value on the copy.
// It returns the annotation of the copy that answers for it, or "" for any other path.
func (r Rules) hostEntry(path string) (annotation, key string, isLabel bool) {
	found := entryPath.FindStringSubmatch(path)
	if found == nil {
		return "", "", false
	}
	key, isLabel = found[2], found[1] == "labels"
	hasOtherValue := isLabel && r.isJobLabel(key)
	if !isHostKey(key) && !hasOtherValue {
		return "", "", false
	}
	return marks.HostEntryPrefix + marks.Digest(16, path), key, isLabel
}

// pointAtHost makes a field reference read the host pod's metadata, from the copy's annotations.
func (r Rules) pointAtHost(ref *corev1.ObjectFieldSelector) {
	entry, _, _ := r.hostEntry(ref.FieldPath)
	if annotation := cmp.Or(downwardAnnotations[ref.FieldPath], entry); annotation != "" {
		ref.FieldPath = annotationPath(annotation)
	}
}

func annotationPath(key string) string { return "metadata.annotations['" + key + "']" }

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

// podAnnotations returns a copy's annotations, with what the pod reads of the host's and the copy lacks.
func (r Rules) podAnnotations(host *corev1.Pod) map[string]string {
	annotations := without(host.Annotations, isHostKey)
	eachFieldRef(&host.Spec, func(ref *corev1.ObjectFieldSelector) {
		switch ref.FieldPath {
		case "metadata.labels":
			annotations[marks.HostLabelsAnnotation] = downwardFile(host.Labels)
		case "metadata.annotations":
			annotations[marks.HostAnnotationsAnnotation] = downwardFile(without(host.Annotations, isHostKey))
		}
		if annotation, key, isLabel := r.hostEntry(ref.FieldPath); isLabel {
			annotations[annotation] = host.Labels[key]
		} else if annotation != "" && !hasAnyPrefix(key, snapshotPrefixes) {
			annotations[annotation] = host.Annotations[key]
		}
	})
	return annotations
}

// downwardAnswers returns the annotations that answer the downward API of a copy that overlays or plugins have changed.
// They hold no value that those removed or replaced, and none that the copy no longer reads.
func (r Rules) downwardAnswers(host, translated, adapted *corev1.Pod) map[string]string {
	shown := *host
	shown.Labels = asAdapted(host.Labels, translated.Labels, adapted.Labels)
	shown.Annotations = asAdapted(host.Annotations, translated.Annotations, adapted.Annotations)
	read := map[string]bool{}
	eachFieldRef(&adapted.Spec, func(ref *corev1.ObjectFieldSelector) { read[ref.FieldPath] = true })
	return without(r.podAnnotations(&shown), func(key string) bool { return !marks.Ours(key) || !read[annotationPath(key)] })
}

// asAdapted returns the host's labels or annotations with the changes from translated to adapted. It adds none.
func asAdapted(host, translated, adapted map[string]string) map[string]string {
	shown := maps.Clone(host)
	for key := range host {
		before, had := translated[key]
		switch after, has := adapted[key]; {
		case had && !has:
			delete(shown, key)
		case has && after != before:
			shown[key] = after
		}
	}
	return shown
}

// hasRoomForMarks reports whether a copy can have these annotations, and farnode's beside them.
func hasRoomForMarks(annotations map[string]string) bool { return annotationRoom(annotations) >= 8<<10 }

// fitDownwardAPI has a pod read its copy's own annotations if they are too large to be held twice.
func fitDownwardAPI(copied *corev1.Pod) {
	if hasRoomForMarks(copied.Annotations) {
		return
	}
	delete(copied.Annotations, marks.HostAnnotationsAnnotation)
	eachFieldRef(&copied.Spec, func(ref *corev1.ObjectFieldSelector) {
		if ref.FieldPath == annotationPath(marks.HostAnnotationsAnnotation) {
			ref.FieldPath = "metadata.annotations"
		}
	})
}

// downwardFile formats a map as a kubelet does.
func downwardFile(entries map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, entries[key]))
	}
	return strings.Join(lines, "\n")
}
