package translate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// The reasons of a kept shadow whose pod did not end by itself.
const (
	// CleanedUpReason is for a pod that was simply deleted, and for its containers that still ran.
	CleanedUpReason = "CleanedUp"
	// DisruptedReason is for one that was evicted or preempted, or whose node has gone.
	DisruptedReason = "Disrupted"
)

// KeptShadow returns the shadow of a pod that has been deleted, with an end. last is the last that was seen of the pod, or nil.
//
// A pod that had ended keeps its status. Any other is Succeeded, since Flyte fails a task for a Failed driver even if the operator
// replaces that. It turns Failed only once the job has failed, and only if more happened to it than the clean-up.
func (r Rules) KeptShadow(shadow, last *corev1.Pod, job kinds.Outcome, now time.Time) *corev1.Pod {
	pod := shadow.DeepCopy()
	switch {
	case !marks.IsKept(shadow):
		pod = r.withEnd(shadow, last, now)
	case last != nil && shadow.Status.Reason == DisruptedReason:
		showRealEnds(pod, r.Mirrored(shadow, last))
	}
	if job == kinds.Failed && hasOwnFailure(&pod.Status) {
		pod.Status.Phase = corev1.PodFailed
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, marks.KeptAnnotation, "true")
	return pod
}

func (r Rules) withEnd(shadow, last *corev1.Pod, now time.Time) *corev1.Pod {
	message := fmt.Sprintf("its pod on remote %q was deleted, and this shadow stays for its log", r.Config.NodeName)
	switch {
	case kinds.PodOutcome(shadow) != kinds.Unfinished:
		return stopped(shadow, shadow.Status, now)
	case last == nil:
		return cleanedUp(shadow, message+"; how the pod ended is not known", time.Time{}, now)
	case kinds.PodOutcome(last) != kinds.Unfinished && !PodInterruption(last).Seems():
		ended := r.Mirrored(shadow, last)
		return stopped(ended, ended.Status, now)
	case DisruptionOf(last) != nil:
		end := corev1.PodStatus{Phase: corev1.PodSucceeded, Reason: DisruptedReason, Message: withCause(message, last)}
		pod := stopped(r.Mirrored(shadow, last), end, now)
		// A kubelet shows it only on a pod that has failed.
		pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
		return pod
	case kinds.PodOutcome(last) != kinds.Unfinished:
		// Its kubelet has stopped it, and moved the time of its deletion. So no end that it shows is surely its own.
		return cleanedUp(shadow, message, time.Time{}, now)
	default:
		return cleanedUp(r.Mirrored(shadow, last), message, deletionTime(last), now)
	}
}

// stopped returns a pod with the phase, reason and message of end, in which nothing runs or is ready.
// A pod whose node has gone has an end, and yet shows its containers as running.
func stopped(pod *corev1.Pod, end corev1.PodStatus, now time.Time) *corev1.Pod {
	pod = FailedPod(pod, end.Reason, end.Message, now)
	pod.Status.Phase = end.Phase
	for i, c := range pod.Status.Conditions {
		if c.Reason == "PodFailed" && end.Phase == corev1.PodSucceeded {
			pod.Status.Conditions[i].Reason = "PodCompleted"
		}
	}
	return pod
}

// cleanedUp ends a pod with no sign of the signal that stopped it. deleted is the zero time if it is not known.
func cleanedUp(pod *corev1.Pod, message string, deleted, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	for _, c := range containerStatuses(&pod.Status) {
		end := &corev1.ContainerStateTerminated{Reason: CleanedUpReason, ContainerID: c.ContainerID, FinishedAt: metav1.NewTime(deleted)}
		switch own := c.State.Terminated; {
		case own != nil && (deleted.IsZero() || own.FinishedAt.Time.Before(deleted)):
			end = own
		case own != nil:
			end.StartedAt = own.StartedAt
		case c.State.Running != nil:
			end.StartedAt = c.State.Running.StartedAt
		case c.LastTerminationState.Terminated != nil:
			// It was waiting to restart. A kubelet too takes the last attempt's end for its end.
			end = c.LastTerminationState.Terminated
		}
		c.State, c.Ready, c.Started = corev1.ContainerState{Terminated: end}, false, new(false)
	}
	return stopped(pod, corev1.PodStatus{Phase: corev1.PodSucceeded, Reason: CleanedUpReason, Message: message}, now)
}

// showRealEnds takes the ends of containers that a kubelet has reported since the shadow was given its own.
func showRealEnds(pod, mirrored *corev1.Pod) {
	reported := containerStatuses(&mirrored.Status)
	for _, c := range containerStatuses(&pod.Status) {
		hasEnded := func(s *corev1.ContainerStatus) bool { return s.Name == c.Name && s.State.Terminated != nil }
		if at := slices.IndexFunc(reported, hasEnded); at >= 0 {
			c.State = reported[at].State
		}
	}
}

// hasOwnFailure reports whether a kept shadow that did not end by itself was disrupted, or has a container that failed before the clean-up.
func hasOwnFailure(status *corev1.PodStatus) bool {
	hasFailed := func(c *corev1.ContainerStatus) bool {
		return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
	}
	if status.Reason == CleanedUpReason {
		return slices.ContainsFunc(containerStatuses(&corev1.PodStatus{
			InitContainerStatuses: status.InitContainerStatuses, ContainerStatuses: status.ContainerStatuses,
		}), hasFailed)
	}
	return status.Reason == DisruptedReason
}

func containerStatuses(status *corev1.PodStatus) (all []*corev1.ContainerStatus) {
	for _, list := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
