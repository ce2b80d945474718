package translate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

// kubeletConditions are those that the remote decides. All others on a host pod belong to the host's controllers.
var kubeletConditions = []corev1.PodConditionType{
	corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled,
	corev1.PodResizePending, corev1.PodResizeInProgress, corev1.AllContainersRestarting,
}

func mirrorConditions(pod *corev1.Pod, remote []corev1.PodCondition) {
	old := pod.Status
	pod.Status.Conditions = slices.DeleteFunc(slices.Clone(old.Conditions), func(c corev1.PodCondition) bool {
		return slices.Contains(kubeletConditions, c.Type)
	})
	for _, c := range remote {
		if !isMirrored(c, pod.Status.Phase) {
			continue
		}
		if c.Type == corev1.PodReady {
			c = throughReadinessGates(pod, c, condition(&old, corev1.PodReady))
		}
		if c.ObservedGeneration != 0 {
			c.ObservedGeneration = pod.Status.ObservedGeneration
		}
		c.Reason, c.Message = fault.Clip(c.Reason, maxReason), fault.Clip(c.Message, maxStatusText)
		setCondition(&pod.Status, c)
	}
	// A kubelet that rejects a pod leaves it no conditions at all.
	rejected := pod.Status.Phase == corev1.PodFailed && len(remote) == 0
	if !rejected && condition(&pod.Status, corev1.PodScheduled) == nil {
		c := scheduled(pod, &old)
		if pod.Status.StartTime != nil {
			// A kubelet keeps this condition current from the time that it takes the pod.
			c.ObservedGeneration = pod.Status.ObservedGeneration
		}
		setCondition(&pod.Status, c)
	}
}

// isMirrored reports whether one of the remote's conditions belongs on a host pod in this phase.
func isMirrored(c corev1.PodCondition, phase corev1.PodPhase) bool {
	switch {
	case c.Reason == corev1.PodReasonSchedulingGated:
		// Every copy has had farnode's own gate. showGates tells of the others.
		return false
	case c.Type == corev1.PodScheduled:
		// The host pod is bound already, so only a failure to schedule the copy adds anything.
		return c.Status == corev1.ConditionFalse
	case c.Type == corev1.DisruptionTarget:
		return c.Status == corev1.ConditionTrue && phase == corev1.PodFailed
	default:
		return slices.Contains(kubeletConditions, c.Type)
	}
}

// scheduled puts right a host scheduler that wrote PodScheduled=False after farnode bound the pod.
func scheduled(pod *corev1.Pod, old *corev1.PodStatus) corev1.PodCondition {
	if c := condition(old, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionTrue {
		// Its patch for a pod that was gated changes only the reason and the message.
		bound := *c
		bound.Reason, bound.Message = "", ""
		return bound
	}
	return corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp}
}

// throughReadinessGates does what a kubelet does with the conditions that the host's controllers set.
func throughReadinessGates(pod *corev1.Pod, ready corev1.PodCondition, was *corev1.PodCondition) corev1.PodCondition {
	var closed []string
	for _, gate := range pod.Spec.ReadinessGates {
		c := condition(&pod.Status, gate.ConditionType)
		if c == nil {
			closed = append(closed, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
			continue
		}
		if c.Status != corev1.ConditionTrue {
			closed = append(closed, fmt.Sprintf(`the status of pod readiness gate %q is not "True", but %s`, gate.ConditionType, c.Status))
		}
		if ready.LastTransitionTime.Before(&c.LastTransitionTime) {
			ready.LastTransitionTime = c.LastTransitionTime
		}
	}
	if ready.Status == corev1.ConditionTrue && len(closed) > 0 {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "ReadinessGatesNotReady", strings.Join(closed, ", ")
	}
	unchanged := was != nil && was.Status == ready.Status
	if len(pod.Spec.ReadinessGates) > 0 && unchanged {
		ready.LastTransitionTime = was.LastTransitionTime
	}
	return ready
}

// WhyUnscheduled returns what the remote's scheduler says of a copy that it has not placed, or "".
func WhyUnscheduled(copied *corev1.Pod) string {
	c := condition(&copied.Status, corev1.PodScheduled)
	if c == nil || !isMirrored(*c, copied.Status.Phase) {
		return ""
	}
	return c.Message
}

// IsBarredFromNodes reports whether kube-scheduler has turned a copy down on every node, and on none for lack of room.
// Only its message tells.
func IsBarredFromNodes(copied *corev1.Pod) bool {
	why := WhyUnscheduled(copied)
	lacksRoom := strings.Contains(why, "Insufficient ") || strings.Contains(why, "Too many pods")
	return copied.Spec.NodeName == "" && strings.Contains(why, " nodes are available: ") && !lacksRoom
}

func condition(status *corev1.PodStatus, kind corev1.PodConditionType) *corev1.PodCondition {
	if at := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); at >= 0 {
		return &status.Conditions[at]
	}
	return nil
}

func setCondition(status *corev1.PodStatus, c corev1.PodCondition) {
	if old := condition(status, c.Type); old != nil {
		*old = c
	} else {
		status.Conditions = append(status.Conditions, c)
	}
}
