package inventory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	// restartMemory is how long a container that runs again still counts as troubled. Events last as long.
	restartMemory = time.Hour
	// maxLastWords bounds a termination message, which may be the tail of a log.
	maxLastWords = 200
)

// causeOfPod reads the status of a pod or a shadow.
func causeOfPod(pod *corev1.Pod) Cause {
	status := pod.Status
	own := Cause{Reason: status.Reason, Message: status.Message, weight: blocked}
	switch status.Phase {
	case corev1.PodSucceeded:
		return Cause{Reason: status.Reason, Message: status.Message}
	case corev1.PodFailed:
		failure := own.and(causeOfContainers(pod))
		failure.weight = past
		return failure
	}
	if own.IsKnown() {
		own.Reason = cmp.Or(own.Reason, podCondition(pod, corev1.PodReady).Reason)
		return own
	}
	if unscheduled := causeOfNoNode(pod); unscheduled.IsKnown() {
		return unscheduled
	}
	return causeOfUnreadyPod(pod).and(causeOfContainers(pod)).and(causeOfChanges(pod))
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); at >= 0 {
		return pod.Status.Conditions[at]
	}
	return corev1.PodCondition{}
}

func causeOfNoNode(pod *corev1.Pod) Cause {
	var gates []string
	for _, gate := range pod.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
	}
	if len(gates) > 0 {
		return Cause{corev1.PodReasonSchedulingGated, "it waits on the host behind the scheduling gate " + strings.Join(gates, ", "), blocked}
	}
	if c := podCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse && pod.Status.Phase != corev1.PodRunning {
		return Cause{c.Reason, c.Message, blocked}
	}
	return Cause{}
}

// causeOfChanges says which edit has not taken effect. Each condition of farnode's is good when it is true.
func causeOfChanges(pod *corev1.Pod) (all Cause) {
	for _, c := range pod.Status.Conditions {
		isFarnodes := marks.Ours(string(c.Type)) && c.Status == corev1.ConditionFalse
		isResize := c.Type == corev1.PodResizePending && c.Status == corev1.ConditionTrue
		if isFarnodes || isResize {
			all = all.and(Cause{cmp.Or(c.Reason, string(c.Type)), c.Message, past})
		}
	}
	for _, c := range pod.Status.EphemeralContainerStatuses {
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			all = all.and(Cause{waiting.Reason, "debug container " + c.Name + ": " + waiting.Message, past})
		}
	}
	return all
}

// causeOfUnreadyPod is for a pod that is not ready although its containers say that they are. When a node falls silent,
// its cluster's node controller changes that one condition and nothing else.
func causeOfUnreadyPod(pod *corev1.Pod) Cause {
	ready := podCondition(pod, corev1.PodReady)
	containersSayReady := len(pod.Status.ContainerStatuses) > 0 &&
		!slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
	switch {
	case ready.Status != corev1.ConditionFalse || !containersSayReady:
		return Cause{}
	case ready.Reason != "" && ready.Reason != nodeNotReady:
		return Cause{ready.Reason, ready.Message, unready}
	case isMarkedByHost(pod):
		return Cause{stale, fmt.Sprintf("the host has marked it as not ready, since node %q is down", pod.Spec.NodeName), broken}
	default:
		node := joinWords(" ", "the remote's node", pod.Annotations[marks.RemoteNodeAnnotation])
		return Cause{nodeNotReady, node + " is not ready or does not answer, so the pod may have stopped", broken}
	}
}

const nodeNotReady = "NodeNotReady"

// isMarkedByHost reports whether the host's node controller was the last to change the condition Ready.
func isMarkedByHost(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var owned struct {
			Status struct {
				Conditions map[string]map[string]json.RawMessage `json:"f:conditions"`
			} `json:"f:status"`
		}
		if entry.Manager != "kube-controller-manager" {
			return false
		}
		fields, err := json.Marshal(entry.FieldsV1)
		return err == nil && json.Unmarshal(fields, &owned) == nil && owned.Status.Conditions[`k:{"type":"Ready"}`]["f:status"] != nil
	})
}

// causeOfContainers returns the heaviest, and of those the first.
func causeOfContainers(pod *corev1.Pod) (heaviest Cause) {
	consider := func(c Cause) {
		if c.IsKnown() && (!heaviest.IsKnown() || c.weight > heaviest.weight) {
			heaviest = c
		}
	}
	for _, c := range pod.Status.InitContainerStatuses {
		isSidecar := slices.ContainsFunc(pod.Spec.InitContainers, func(spec corev1.Container) bool { return spec.Name == c.Name && spec.RestartPolicy != nil })
		switch end := c.State.Terminated; {
		case end != nil && end.ExitCode == 0:
		case c.State.Running != nil && c.RestartCount == 0 && !isSidecar:
			consider(Cause{"PodInitializing", "init container " + c.Name + " has not finished", starting})
		default:
			consider(causeOfContainer("init container "+c.Name, c))
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		consider(causeOfContainer("container "+c.Name, c))
	}
	return heaviest
}

func causeOfContainer(name string, c corev1.ContainerStatus) Cause {
	waiting, end, last := c.State.Waiting, c.State.Terminated, c.LastTerminationState.Terminated
	switch {
	case waiting != nil && last != nil:
		return Cause{waiting.Reason, joinWords("; ", name+" "+describeEnd(last, c.RestartCount), waiting.Message), broken}
	case waiting != nil && waiting.Message != "":
		return Cause{waiting.Reason, name + ": " + waiting.Message, broken}
	case waiting != nil:
		return Cause{Reason: waiting.Reason, weight: starting}
	case end != nil && (end.ExitCode != 0 || c.RestartCount > 0):
		return Cause{cmp.Or(end.Reason, "Error"), name + " " + describeEnd(end, c.RestartCount), broken}
	case end != nil:
		return Cause{}
	case c.State.Running != nil && !c.Ready:
		return Cause{"NotReady", name + " runs, but is not ready", unready}
	default:
		return Cause{}
	}
}

// causeOfRestart is for the container that runs again and ended last. The times in a status are the remote's,
// so it goes by when the host got that status.
func causeOfRestart(pod *corev1.Pod, hostNow time.Time) (latest Cause) {
	if hasEnded(stateOfPod(pod)) || hostNow.Sub(translate.StatusWrittenAt(pod)) >= restartMemory {
		return Cause{}
	}
	var ended time.Time
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if last := c.LastTerminationState.Terminated; last != nil && c.State.Running != nil && !last.FinishedAt.Time.Before(ended) {
			ended = last.FinishedAt.Time
			message := fmt.Sprintf("container %s runs again, but at %s it %s", c.Name, ended.UTC().Format(time.RFC3339), describeEnd(last, c.RestartCount))
			latest = Cause{"Restarted", message, past}
		}
	}
	return latest
}

func describeEnd(end *corev1.ContainerStateTerminated, restarts int32) string {
	details := end.Reason
	if restarts > 0 {
		details = joinWords(", ", details, fmt.Sprintf("restarts: %d", restarts))
	}
	if details != "" {
		details = " (" + details + ")"
	}
	message := strings.TrimSpace(end.Message)
	lastLine := message[strings.LastIndex(message, "\n")+1:]
	return joinWords(": ", fmt.Sprintf("exited with code %d%s", end.ExitCode, details), fault.Clip(lastLine, maxLastWords))
}
