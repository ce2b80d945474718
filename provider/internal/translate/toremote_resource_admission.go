package translate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Admitter answers what the host's admission would do to a pod that is never created there.
type Admitter interface {
	// DryRun returns the pod as the host would store it.
	DryRun(*corev1.Pod) (*corev1.Pod, error)
	// Account returns a service account, which is empty if there is none. The caller must not change it.
	Account(name string) (corev1.ServiceAccount, error)
}

// Admit returns a Payload whose pod specs have what the host's admission would add: what their
// accounts say of pull secrets and tokens and, where the config asks, the env, volumes and init containers from webhooks.
func (r Rules) Admit(d *kinds.Definition, payload *unstructured.Unstructured, host Admitter) (*unstructured.Unstructured, error) {
	admitted := payload.DeepCopy()
	if err := cmp.Or(addImpliedPods(d, admitted.Object), r.layOut(d, admitted.Object)); err != nil {
		return nil, err
	}
	shared := !d.PullSecrets.IsZero()
	if shared {
		if err := withSharedPullSecrets(d, admitted.Object, host); err != nil {
			return nil, err
		}
	}
	for _, pod := range d.Pods {
		if err := withoutDeclinedTokens(pod, admitted.Object, host); err != nil {
			return nil, err
		}
		if pod.Container != "" && r.admitsOnHost(podMetadata(pod, admitted.Object, 0).Labels) {
			if err := ensureContainer(pod, admitted.Object); err != nil {
				return nil, err
			}
		}
		for i, part := range podSpecs(pod, admitted.Object) {
			metadata := podMetadata(pod, admitted.Object, i)
			metadata.Namespace = payload.GetNamespace()
			var hostErr error
			err := part.edit(func(spec *corev1.PodSpec) {
				if !shared {
					hostErr = withPullSecrets(spec, host)
				}
				if hostErr == nil {
					hostErr = r.admit(metadata, spec, host)
				}
			})
			if err := cmp.Or(err, hostErr); err != nil {
				return nil, err
			}
		}
	}
	return admitted, nil
}

// AdmitLast is Admit for the Payload that was last sent, to be compared with the present one. It asks
// with the present labels, which Spark's pods inherit: a new label must never change the spec.
func (r Rules) AdmitLast(
	d *kinds.Definition, last, present *unstructured.Unstructured, host Admitter,
) (*unstructured.Unstructured, error) {
	relabelled := last.DeepCopy()
	relabelled.SetLabels(present.GetLabels())
	admitted, err := r.Admit(d, relabelled, host)
	if err != nil {
		return nil, err
	}
	admitted.SetLabels(last.GetLabels())
	return admitted, nil
}

func (r Rules) admitsOnHost(podLabels map[string]string) bool {
	return slices.ContainsFunc(r.Config.AdmitOnHost, func(text string) bool {
		selector, err := labels.Parse(text)
		return err == nil && selector.Matches(labels.Set(podLabels))
	})
}

// podMetadata returns the labels and annotations of the pods made from the nth of podSpecs.
func podMetadata(pod kinds.Pod, object map[string]any, nth int) metav1.ObjectMeta {
	gather := func(paths, keys []kinds.Path, field string) map[string]string {
		entries := map[string]string{}
		add := func(fields map[string]any, path ...string) {
			found, _, _ := unstructured.NestedNullCoercingStringMap(fields, path...)
			maps.Copy(entries, found)
		}
		for _, path := range paths {
			for _, place := range path.Find(object) {
				add(place.Parent, place.Key)
			}
		}
		for _, path := range keys {
			for _, place := range path.Find(object) {
				entries[place.Tail], _ = place.Value.(string)
			}
		}
		templates := slices.DeleteFunc(pod.Template.Find(object), func(p kinds.Place) bool {
			template, ok := p.Value.(map[string]any)
			makesPods := template["spec"] != nil || pod.Container != ""
			return !ok || !makesPods
		})
		if nth < len(templates) {
			add(templates[nth].Value.(map[string]any), "metadata", field)
		}
		return entries
	}
	return metav1.ObjectMeta{
		Labels:      gather(pod.Labels, pod.LabelKeys, "labels"),
		Annotations: gather(pod.Annotations, pod.AnnotationKeys, "annotations"),
	}
}

// ensureContainer gives an optional template the container that admission can add to.
func ensureContainer(pod kinds.Pod, object map[string]any) error {
	for _, value := range pod.Defaults {
		if slices.ContainsFunc(value.Path.Find(object), isSet) {
			continue
		}
		if err := unstructured.SetNestedField(object, value.Value, value.Path.Fields()...); err != nil {
			return err
		}
	}
	path := append(pod.Spec.Fields(), "containers")
	if !pod.Template.IsZero() {
		path = append(pod.Template.Fields(), "spec", "containers")
	}
	containers, _, _ := unstructured.NestedSlice(object, path...)
	isMain := func(container any) bool {
		fields, _ := container.(map[string]any)
		return fields["name"] == pod.Container
	}
	if slices.ContainsFunc(containers, isMain) {
		return nil
	}
	return unstructured.SetNestedSlice(object, append(containers, map[string]any{"name": pod.Container}), path...)
}

func (r Rules) admit(metadata metav1.ObjectMeta, spec *corev1.PodSpec, host Admitter) error {
	if !r.admitsOnHost(metadata.Labels) {
		return nil
	}
	sent := dryRunPod(metadata, spec)
	result, err := host.DryRun(sent)
	if err != nil {
		return err
	}
	added := result.Spec.DeepCopy()
	stripIdentity(added)
	if isFromOpenShift(result) && len(sent.Spec.Containers) > 0 {
		dropTrialUser(added, sent.Spec.Containers[0].Name)
	}
	copyAdditions(&sent.Spec, added, spec)
	return nil
}

// dryRunPod has what webhooks read and add to, and nothing that the host could lack or charge for.
func dryRunPod(metadata metav1.ObjectMeta, spec *corev1.PodSpec) *corev1.Pod {
	from := spec.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: *metadata.DeepCopy(), Spec: corev1.PodSpec{
		InitContainers: from.InitContainers, Containers: from.Containers, Volumes: from.Volumes,
		AutomountServiceAccountToken: new(false), SecurityContext: restrictedPod(),
	}}
	// A service mesh's init container would cut the network of a pod that lacks its sidecar.
	pod.Labels = labels.Merge(pod.Labels, marks.MeshOptOutLabels())
	pod.Annotations = labels.Merge(pod.Annotations, marks.MeshOptOutAnnotations())
	// The variables of these lead to a sidecar and a proxy that the remote's pods cannot reach.
	pod.Annotations["dapr.io/enabled"], pod.Annotations[aksProxyOptOut] = "false", "true"
	for i, v := range pod.Spec.Volumes {
		if readByWebhooks := v.Secret != nil || v.ConfigMap != nil || v.Projected != nil; !readByWebhooks {
			pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		}
	}
	eachContainer(&pod.Spec, func(c *corev1.Container) {
		*c = corev1.Container{
			Name: c.Name, Image: cmp.Or(c.Image, "set-by-the-operator"), Env: c.Env, EnvFrom: c.EnvFrom,
			Resources: zeroResources(), SecurityContext: restrictedContainer(),
			VolumeMounts: slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
				hasVolume := slices.ContainsFunc(from.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name })
				return m.MountPropagation != nil || !hasVolume
			}),
		}
	})
	return pod
}

// copyAdditions adds to spec what admission added to sent, which gave result.
func copyAdditions(sent, result, spec *corev1.PodSpec) {
	spec.Volumes = withAdded(spec.Volumes, sent.Volumes, result.Volumes, func(v corev1.Volume) string { return v.Name })
	eachContainer(spec, func(c *corev1.Container) {
		before, after := containerNamed(sent, c.Name), containerNamed(result, c.Name)
		c.Env = withAdded(c.Env, before.Env, after.Env, func(e corev1.EnvVar) string { return e.Name })
		c.EnvFrom = withAdded(c.EnvFrom, before.EnvFrom, after.EnvFrom, func(e corev1.EnvFromSource) string { return e.String() })
		c.VolumeMounts = withAdded(c.VolumeMounts, before.VolumeMounts, after.VolumeMounts,
			func(m corev1.VolumeMount) string { return m.MountPath })
	})
	spec.InitContainers = withAdded(spec.InitContainers, sent.InitContainers, result.InitContainers,
		func(c corev1.Container) string { return c.Name })
}

// withAdded inserts into list the items that are new in after, where after has them: the order of env and init containers matters.
func withAdded[T any](list, before, after []T, key func(T) string) []T {
	for i, item := range after {
		same := func(other T) bool { return key(other) == key(item) }
		if !slices.ContainsFunc(before, same) && !slices.ContainsFunc(list, same) {
			list = slices.Insert(list, min(i, len(list)), item)
		}
	}
	return list
}
