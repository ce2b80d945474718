package install

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// PodValues are the chart's values that shape farnode's pods, under the same names.
// They are stored nowhere but in the Deployment, so join keeps them whoever has put them there.
type PodValues struct {
	Resources         corev1.ResourceRequirements `json:"resources,omitzero"`
	NodeSelector      map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration         `json:"tolerations,omitempty"`
	PriorityClassName *string                     `json:"priorityClassName,omitempty"`
	PodAnnotations    map[string]string           `json:"podAnnotations,omitempty"`
	ExtraEnv          []corev1.EnvVar             `json:"extraEnv,omitempty"`
	ExtraContainers   []corev1.Container          `json:"extraContainers,omitempty"`
	ExtraVolumes      []corev1.Volume             `json:"extraVolumes,omitempty"`
	ExtraVolumeMounts []corev1.VolumeMount        `json:"extraVolumeMounts,omitempty"`
}

// ReadPodValues reads a file of them.
func ReadPodValues(file string) (values PodValues, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return values, err
	}
	documents, err := yamlfile.Documents(file, data)
	if err != nil || len(documents) == 0 {
		return values, err
	}
	if len(documents) > 1 {
		return values, fmt.Errorf("%s: line %d: a second document; the file must hold one", file, documents[1].Line)
	}
	err = yamlfile.DecodeDocument(file, documents[0], &values)
	return values, err
}

// With returns the values with each that over sets, if only to an empty list, in place of its own.
func (v PodValues) With(over PodValues) PodValues {
	v.Resources.Requests = mapOr(over.Resources.Requests, v.Resources.Requests)
	v.Resources.Limits = mapOr(over.Resources.Limits, v.Resources.Limits)
	v.Resources.Claims = listOr(over.Resources.Claims, v.Resources.Claims)
	v.NodeSelector = mapOr(over.NodeSelector, v.NodeSelector)
	v.Tolerations = listOr(over.Tolerations, v.Tolerations)
	v.PriorityClassName = cmp.Or(over.PriorityClassName, v.PriorityClassName)
	v.PodAnnotations = mapOr(over.PodAnnotations, v.PodAnnotations)
	v.ExtraEnv = listOr(over.ExtraEnv, v.ExtraEnv)
	v.ExtraContainers = listOr(over.ExtraContainers, v.ExtraContainers)
	v.ExtraVolumes = listOr(over.ExtraVolumes, v.ExtraVolumes)
	v.ExtraVolumeMounts = listOr(over.ExtraVolumeMounts, v.ExtraVolumeMounts)
	return v
}

func mapOr[M ~map[K]V, K comparable, V any](given, otherwise M) M {
	if given == nil {
		return otherwise
	}
	return given
}

func listOr[T any](given, otherwise []T) []T {
	if given == nil {
		return otherwise
	}
	return given
}

// addTo does what the chart's deployment.yaml does.
func (v PodValues) addTo(pod *corev1.PodTemplateSpec) {
	spec := &pod.Spec
	maps.Copy(pod.Annotations, v.PodAnnotations)
	spec.NodeSelector, spec.Tolerations, spec.PriorityClassName = v.NodeSelector, v.Tolerations, ptr.Deref(v.PriorityClassName, "")
	container := containerOf(spec)
	container.Resources = v.Resources
	container.Env = append(container.Env, v.ExtraEnv...)
	// A volume of the user's at /tmp takes the place of the scratch space.
	container.VolumeMounts = append(slices.DeleteFunc(container.VolumeMounts, func(own corev1.VolumeMount) bool {
		return slices.ContainsFunc(v.ExtraVolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == own.MountPath })
	}), v.ExtraVolumeMounts...)
	spec.Containers = append(spec.Containers, v.ExtraContainers...)
	spec.Volumes = append(spec.Volumes, v.ExtraVolumes...)
}

// mountOf returns the mount that a path in the pod is on, or nil.
func (v PodValues) mountOf(file string) *corev1.VolumeMount {
	at := slices.IndexFunc(v.ExtraVolumeMounts, func(m corev1.VolumeMount) bool {
		return strings.HasPrefix(path.Clean(file)+"/", path.Clean(m.MountPath)+"/")
	})
	if at < 0 {
		return nil
	}
	return &v.ExtraVolumeMounts[at]
}

// Mounts reports whether a path is one that the pods are given. Their /tmp does not count, since this machine has one too.
func (v PodValues) Mounts(file string) bool {
	mount := v.mountOf(file)
	return mount != nil && path.Clean(mount.MountPath) != scratchDir
}

// MayWrite reports whether a directory is on a mount that the pods can write to.
func (v PodValues) MayWrite(dir string) bool {
	mount := v.mountOf(dir)
	return mount != nil && !mount.ReadOnly
}

// CheckPod refuses a plan whose pods would lack a file that the config names, or could not be made.
func (p Plan) CheckPod() error {
	api := p.Config.KubeletAPI
	for _, file := range []string{api.CertFile, api.KeyFile, api.ClientCAFile} {
		if file != "" && p.Pod.mountOf(file) == nil {
			return fmt.Errorf("kubeletAPI names %s, and farnode's pods have no volume there; "+
				"mount one with extraVolumes and extraVolumeMounts in --pod-values", file)
		}
	}
	for name, limit := range p.Pod.Resources.Limits {
		if request := p.Pod.Resources.Requests[name]; request.Cmp(limit) > 0 {
			return fmt.Errorf("the pods' request for %s, %s, is above their limit, %s; see --requests and --limits", name, &request, &limit)
		}
	}
	return p.Pod.checkNames()
}

// checkNames refuses what the host would, but only after the config had changed.
func (v PodValues) checkNames() error {
	taken := PodValues{
		ExtraEnv:        []corev1.EnvVar{{Name: addressVariable}, {Name: TerminationLogVariable}},
		ExtraContainers: []corev1.Container{{Name: marks.Manager}},
		ExtraVolumes:    []corev1.Volume{{Name: configVolume}, {Name: remoteVolume}, {Name: scratchVolume}, {Name: logVolume}},
	}.items()
	for _, item := range v.items() {
		if slices.Contains(taken, item) {
			return fmt.Errorf("%s: farnode's pods use that name already; choose another in --pod-values", item)
		}
	}
	return nil
}
