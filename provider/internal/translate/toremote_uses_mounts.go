package translate

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// mounts has, for each volume that is mounted, the file that each of its mounts takes from it.
type mounts map[string][]string

// everyFile stands for a mount of a whole volume.
const everyFile = ""

func mountsIn(spec *corev1.PodSpec) mounts {
	mounted := mounts{}
	eachContainer(spec, func(c *corev1.Container) {
		for _, mount := range c.VolumeMounts {
			mounted[mount.Name] = append(mounted[mount.Name], mountedFile(mount))
		}
		for _, device := range c.VolumeDevices {
			mounted[device.Name] = append(mounted[device.Name], everyFile)
		}
	})
	return mounted
}

// mountedFile returns a mount's subPath, if that could be the name of a key.
func mountedFile(mount corev1.VolumeMount) string {
	if mount.SubPath == "" {
		return everyFile
	}
	if file := path.Clean(mount.SubPath); len(validation.IsConfigMapKey(file)) == 0 {
		return file
	}
	return everyFile
}

// and adds a whole mount for each volume of spec that isMounted picks.
func (m mounts) and(spec *corev1.PodSpec, isMounted func(volume string) bool) mounts {
	for _, v := range spec.Volumes {
		if isMounted(v.Name) {
			m[v.Name] = append(m[v.Name], everyFile)
		}
	}
	return m
}

// narrow returns a mention in a volume as the mounts make use of it.
func (m mounts) narrow(v *corev1.Volume, found mention) mention {
	files := m[v.Name]
	found.unmounted = len(files) == 0
	hasFilePerKey := v.Secret != nil || v.ConfigMap != nil || v.Projected != nil
	onlySubPaths := !found.unmounted && !slices.Contains(files, everyFile)
	if hasFilePerKey && onlySubPaths && len(found.keys) == 0 {
		// A kubelet mounts an empty directory for a subPath that does not exist.
		found.keys, found.keysOptional = files, true
	}
	return found
}

// unmountedVolumes returns those that no container mounts, not counting ephemeral ones.
func unmountedVolumes(spec *corev1.PodSpec) (unmounted []corev1.Volume) {
	mounted := mountsIn(spec)
	for _, v := range spec.Volumes {
		if len(mounted[v.Name]) == 0 {
			unmounted = append(unmounted, v)
		}
	}
	return unmounted
}

// resourceMounts says which volumes an operator mounts: those that its definition lists, and those that the object asks
// it to, outside its pod specs. anywhere also counts the mounts inside them.
func resourceMounts(d *kinds.Definition, object map[string]any) (outside, anywhere func(volume string) bool) {
	all, inside := map[string]int{}, map[string]int{}
	countMounts(object, all)
	for _, part := range wholeSpecs(d, object) {
		countMounts(part.spec, inside)
	}
	isListed := func(volume string) bool {
		return slices.ContainsFunc(d.OperatorMounts, func(pattern string) bool {
			matches, _ := path.Match(pattern, volume) // A pattern that is not valid matches nothing.
			return matches
		})
	}
	return func(volume string) bool { return isListed(volume) || all[volume] > inside[volume] },
		func(volume string) bool { return isListed(volume) || all[volume] > 0 }
}

// countMounts counts the names in every list such as volumeMounts, since operators take those in many places.
func countMounts(value any, counts map[string]int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			countMounts(item, counts)
		}
	case map[string]any:
		for key, field := range value {
			if items, isList := field.([]any); isList && listsMounts(key) {
				for _, item := range items {
					counts[mountName(item)]++
				}
			} else {
				countMounts(field, counts)
			}
		}
	}
}

func listsMounts(field string) bool {
	return strings.HasSuffix(strings.ToLower(field), "mounts") || field == "volumeDevices"
}

func mountName(mount any) string {
	fields, _ := mount.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
