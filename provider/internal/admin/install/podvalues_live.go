package install

import (
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/marks"
)

// RestartAnnotation is the one by which kubectl rollout restart replaces pods.
const RestartAnnotation = "kubectl.kubernetes.io/restartedAt"

func isOwnVolume(name string) bool {
	return slices.Contains([]string{configVolume, remoteVolume, scratchVolume, logVolume}, name)
}

// isOwnMount goes by the path too, since a user may mount one of farnode's volumes a second time.
func isOwnMount(m corev1.VolumeMount) bool {
	return isOwnVolume(m.Name) &&
		slices.Contains([]string{path.Join(mountRoot, configVolume), path.Join(mountRoot, remoteVolume), scratchDir, logDir}, m.MountPath)
}

func isOwnVariable(v corev1.EnvVar) bool {
	return v.Name == addressVariable || v.Name == TerminationLogVariable
}

// podValuesOf returns what a Deployment's pods have beyond what every installation gives them.
func podValuesOf(template *corev1.PodTemplateSpec) PodValues {
	pod := template.DeepCopy()
	spec, container := &pod.Spec, *containerOf(&pod.Spec)
	usual := usualAnnotations(metricsPortOf(spec))
	maps.DeleteFunc(pod.Annotations, func(key, value string) bool {
		own, isUsual := usual[key]
		return (isUsual && own == value) || slices.Contains([]string{marks.ChecksumAnnotation, marks.AddressAnnotation, RestartAnnotation}, key)
	})
	values := PodValues{
		Resources: container.Resources, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, PodAnnotations: pod.Annotations,
		ExtraEnv:          slices.DeleteFunc(container.Env, isOwnVariable),
		ExtraContainers:   slices.DeleteFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name }),
		ExtraVolumes:      slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return isOwnVolume(v.Name) }),
		ExtraVolumeMounts: slices.DeleteFunc(container.VolumeMounts, isOwnMount),
	}
	if spec.PriorityClassName != "" {
		values.PriorityClassName = &spec.PriorityClassName
	}
	return values
}

// Lacks names each item that old has and these values do not.
func (v PodValues) Lacks(old PodValues) []string {
	kept := v.items()
	return slices.DeleteFunc(old.items(), func(item string) bool { return slices.Contains(kept, item) })
}

func (v PodValues) items() (all []string) {
	add := func(key, name string) { all = append(all, key+" "+name) }
	for name := range v.Resources.Requests {
		add("resources.requests", string(name))
	}
	for name := range v.Resources.Limits {
		add("resources.limits", string(name))
	}
	for key := range v.NodeSelector {
		add("nodeSelector", key)
	}
	for _, t := range v.Tolerations {
		add("tolerations", t.Key)
	}
	if name := ptr.Deref(v.PriorityClassName, ""); name != "" {
		add("priorityClassName", name)
	}
	for key := range v.PodAnnotations {
		add("podAnnotations", key)
	}
	for _, e := range v.ExtraEnv {
		add("extraEnv", e.Name)
	}
	for _, c := range v.ExtraContainers {
		add("extraContainers", c.Name)
	}
	for _, volume := range v.ExtraVolumes {
		add("extraVolumes", volume.Name)
	}
	for _, m := range v.ExtraVolumeMounts {
		add("extraVolumeMounts", m.MountPath)
	}
	slices.Sort(all)
	return all
}

// TakeFrom removes from a template the items that old has and these values lack, and reports whether it had any.
// An apply leaves them there if a person had set them.
func (v PodValues) TakeFrom(pod *corev1.PodTemplateSpec, old PodValues) bool {
	present, dropped := podValuesOf(pod).items(), v.Lacks(old)
	if !slices.ContainsFunc(dropped, func(item string) bool { return slices.Contains(present, item) }) {
		return false
	}
	goes := func(key, name string) bool { return slices.Contains(dropped, key+" "+name) }
	spec, container := &pod.Spec, containerOf(&pod.Spec)
	container.Resources = v.Resources
	spec.NodeSelector, spec.Tolerations, spec.PriorityClassName = v.NodeSelector, v.Tolerations, ptr.Deref(v.PriorityClassName, "")
	maps.DeleteFunc(pod.Annotations, func(key, value string) bool { return goes("podAnnotations", key) && value == old.PodAnnotations[key] })
	container.Env = slices.DeleteFunc(container.Env, func(e corev1.EnvVar) bool { return goes("extraEnv", e.Name) })
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
		return goes("extraVolumeMounts", m.MountPath) && !isOwnMount(m)
	})
	spec.Containers = slices.DeleteFunc(spec.Containers, func(c corev1.Container) bool { return goes("extraContainers", c.Name) })
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(volume corev1.Volume) bool { return goes("extraVolumes", volume.Name) })
	return true
}
