package cluster

import (
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/marks"
)

// maxSharedSizes is how many different sizes of container a Compactor shares.
const maxSharedSizes = 1024

// A Compactor makes the pods of a cache share what they have in common. Apart from their managed
// fields they stay equal to what they were. A list of two resources takes 700 bytes, and a running
// container has five.
type Compactor struct{ sizes *lru.Cache }

// NewCompactor returns a Compactor that has seen no pod.
func NewCompactor() Compactor { return Compactor{lru.New(maxSharedSizes)} }

// Compact may be given only a pod that nobody else reads yet, and nobody changes later.
func (c Compactor) Compact(pod *corev1.Pod) {
	// Until a pod has its node, only these say who has claimed it if its record is erased.
	if pod.Spec.NodeName == "" {
		pod.ManagedFields = marks.OnlyClaims(pod.ManagedFields)
	} else {
		pod.ManagedFields = marks.DeletionEvidence(pod)
	}
	for _, entries := range []map[string]string{pod.Labels, pod.Annotations} {
		for key, value := range entries {
			// Assigning replaces the key too.
			entries[shared(key)] = shared(value)
		}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			container := &containers[i]
			c.share(&container.Resources.Requests, &container.Resources.Limits)
			// Decoding leaves room for up to twice as many.
			container.Env = slices.Clone(container.Env)
			for j, variable := range container.Env {
				container.Env[j].Name, container.Env[j].Value = shared(variable.Name), shared(variable.Value)
			}
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			status := &statuses[i]
			status.Image, status.ImageID = shared(status.Image), shared(status.ImageID)
			c.share(&status.AllocatedResources)
			if status.Resources != nil {
				c.share(&status.Resources.Requests, &status.Resources.Limits)
			}
		}
	}
	pod.Status.Conditions = slices.Clone(pod.Status.Conditions)
}

// shared interns a string. It holds no handle, so equal strings are one only until the next garbage collection.
// That is nearly as good, and leaks nothing.
func shared(text string) string { return unique.Make(text).Value() }

// share replaces each list with an equal one that an earlier pod has.
func (c Compactor) share(lists ...*corev1.ResourceList) {
	for _, list := range lists {
		if len(*list) == 0 {
			continue
		}
		var key strings.Builder
		for _, name := range slices.Sorted(maps.Keys(*list)) {
			amount := (*list)[name]
			key.WriteString(string(name) + "=" + amount.String() + ",")
		}
		if same, known := c.sizes.Get(key.String()); known {
			*list = same.(corev1.ResourceList)
		} else {
			c.sizes.Add(key.String(), *list)
		}
	}
}
