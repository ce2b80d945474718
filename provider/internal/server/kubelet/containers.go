package kubelet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// container is one run of a container, as the host pod shows it.
type container struct {
	name, image string
	// runtimeID is the container's ID without the runtime's prefix. It changes with each restart.
	runtimeID string
	started   time.Time
}

// runningContainers returns the containers that the host shows as running. A sidecar that only
// the remote knows would count against the requests of the others in an autoscaler.
func runningContainers(pod *corev1.Pod) []container {
	var running []container
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if status.State.Running == nil {
			continue
		}
		_, id, _ := strings.Cut(status.ContainerID, "://")
		running = append(running, container{
			name: status.Name, image: cmp.Or(specImage(pod, status.Name), status.Image),
			runtimeID: id, started: status.State.Running.StartedAt.Time,
		})
	}
	return running
}

// specImage is the image as the user named it. The status may have a mirror's name, or only a digest.
func specImage(pod *corev1.Pod, name string) string {
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			if containers[i].Name == name {
				return containers[i].Image
			}
		}
	}
	return ""
}

// startSeconds is the start in Unix time, or 0 if the remote gave none.
func (c container) startSeconds() float64 { return float64(max(c.started.Unix(), 0)) }
