package keep

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/logs"
)

// Find returns the run that a request for a host pod's log means. It is false unless the store has that run.
func (s *Store) Find(pod *corev1.Pod, container string, previous bool) (logs.Run, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return logs.Run{}, false
	}
	restarts := pickRun(statusOf(pod, container), s.index.newest(pod.UID, container), previous)
	id := logs.Run{Pod: pod.UID, Container: container, Restarts: restarts}
	return id, s.index.find(id) != nil
}

// statusOf is empty for a container that only the remote knows.
func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// pickRun chooses as a kubelet does. The host's status stands still while a copy is stopping, so the newest
// run that is kept may be ahead of it.
func pickRun(status corev1.ContainerStatus, newest int32, previous bool) int32 {
	hasRun := status.State.Running != nil || didRun(status.State.Terminated)
	awaitsRestart := !hasRun && didRun(status.LastTerminationState.Terminated)
	current := newest
	// A kubelet that cannot find a container counts a restart that never was.
	if hasRun || awaitsRestart {
		current = max(current, status.RestartCount)
	}
	lastStateIsCurrent := awaitsRestart && current == status.RestartCount
	if previous && !lastStateIsCurrent {
		return current - 1
	}
	return current
}

// didRun is false for an end that was made up for a container which nobody saw start.
func didRun(end *corev1.ContainerStateTerminated) bool {
	return end != nil && (end.ContainerID != "" || !end.StartedAt.IsZero())
}
