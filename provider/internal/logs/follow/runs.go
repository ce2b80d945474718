package follow

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/logs"
)

// stage says how a run's log is to be had. It only ever rises, so an older status cannot undo a newer one.
type stage int

const (
	running stage = iota
	ended
	// previous has ended too, and the container has been started again.
	previous
	// gone is a log that the remote no longer has.
	gone
)

// run is a logs.Run as the remote pod's status shows it.
type run struct {
	logs.Run
	id    string
	stage stage
	// started and finished are in whole seconds.
	started, finished time.Time
}

// runsOf returns the runs that a kubelet would serve for a pod's status. Containers that the host pod lacks are left out.
func runsOf(host, pod *corev1.Pod) (runs []run) {
	for _, name := range containerNames(host) {
		status := statusOf(pod, name)
		if status == nil {
			continue
		}
		current, before := served(status, false), served(status, true)
		current.Run = logs.Run{Pod: host.UID, Container: name, Restarts: status.RestartCount}
		before.Run = logs.Run{Pod: host.UID, Container: name, Restarts: status.RestartCount - 1}
		// A container that has been created and not yet started is counted already, while the one before is still served.
		if status.State.Waiting != nil && status.ContainerID != "" && status.ContainerID != current.id {
			current.Restarts--
		}
		if before.hasStarted() && before.id != current.id {
			runs = append(runs, before)
		}
		if hasEnded(pod) {
			current.stage = ended
		}
		if current.hasStarted() {
			runs = append(runs, current)
		}
	}
	return runs
}

// hasStarted is false for a container that the runtime could not start, which shows the year 1970.
func (r run) hasStarted() bool {
	return r.id != "" && r.Restarts >= 0 && (r.stage == running || r.started.Unix() > 0)
}

// served returns the run whose log a kubelet sends for a status. Its id is empty if there is none.
func served(status *corev1.ContainerStatus, asksPrevious bool) run {
	now, last := status.State, status.LastTerminationState.Terminated
	switch {
	case asksPrevious:
		return terminated(last, previous)
	case now.Running != nil:
		return run{id: status.ContainerID, started: now.Running.StartedAt.Time}
	case now.Terminated != nil && now.Terminated.ContainerID != "":
		return terminated(now.Terminated, ended)
	default:
		return terminated(last, ended)
	}
}

func terminated(state *corev1.ContainerStateTerminated, s stage) run {
	if state == nil {
		return run{}
	}
	return run{id: state.ContainerID, stage: s, started: state.StartedAt.Time, finished: state.FinishedAt.Time}
}

// seenIn returns the run as a later status of its pod shows it.
func (r run) seenIn(pod *corev1.Pod) run {
	status := statusOf(pod, r.Container)
	if status == nil {
		status = &corev1.ContainerStatus{}
	}
	now := served(status, false)
	if now.id != r.id {
		now = served(status, true)
	}
	switch {
	case now.id == r.id:
		r.stage, r.finished = max(r.stage, now.stage), now.finished
		if hasEnded(pod) {
			r.stage = max(r.stage, ended)
		}
	// A kubelet that has just started can show no container for a moment, which is none of these.
	case hasEnded(pod) || status.RestartCount > r.Restarts:
		r.stage = gone
	}
	return r
}

// servesAnother reports whether the request for a run's log gets that of another container, in this pod or a later one of its name.
func (r run) servesAnother(pod *corev1.Pod) bool {
	status := statusOf(pod, r.Container)
	if status == nil {
		return false
	}
	id := served(status, r.stage == previous).id
	return id != "" && id != r.id
}

// mayRestart reports whether the kubelet may replace a container that has ended. pod needs its whole spec.
func mayRestart(pod *corev1.Pod, name string) bool {
	if hasEnded(pod) || pod.DeletionTimestamp != nil {
		return false
	}
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	at := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name })
	status := statusOf(pod, name)
	if at < 0 || status == nil {
		return false
	}
	succeeded := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
	switch isInit := at < len(pod.Spec.InitContainers); {
	case all[at].RestartPolicy != nil:
		return true
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return false
	case isInit || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure:
		return !succeeded
	default:
		return true
	}
}

func hasEnded(pod *corev1.Pod) bool { return kinds.PodOutcome(pod) != kinds.Unfinished }

func containerNames(pod *corev1.Pod) (names []string) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			names = append(names, containers[i].Name)
		}
	}
	for i := range pod.Spec.EphemeralContainers {
		names = append(names, pod.Spec.EphemeralContainers[i].Name)
	}
	return names
}

func statusOf(pod *corev1.Pod, name string) *corev1.ContainerStatus {
	s := &pod.Status
	for _, statuses := range [][]corev1.ContainerStatus{s.ContainerStatuses, s.InitContainerStatuses, s.EphemeralContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == name {
				return &statuses[i]
			}
		}
	}
	return nil
}
