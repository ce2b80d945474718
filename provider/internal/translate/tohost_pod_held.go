package translate

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// ChangeRefused is the reason that the host shows for a change which will not reach the remote as it is.
const ChangeRefused = "ChangeRefused"

// ChangeSettled is the reason of the event that takes ChangeRefused back.
const ChangeSettled = "ChangeSettled"

// HeldChange is a change that has not reached the remote, and Why says whether it is refused or waits.
type HeldChange struct {
	Part
	Why *fault.Fault
}

// Message is for the change's owner.
func (h HeldChange) Message() string {
	return fault.Clip("a change did not reach the remote ("+h.String()+"): "+h.Why.Message, fault.MaxMessage)
}

func (h HeldChange) reason() string {
	if h.Why.Terminal {
		return ChangeRefused
	}
	return string(h.Why.Reason)
}

// ShowHeldChanges has next, the status that is about to be written on a host pod or a shadow, say which changes are held.
// It does so where a kubelet would: kubectl debug prints why its container waits, and a resize has a condition of its own.
//
// The words for a wait stay as the host has them. The remote's may differ each time, and each write starts another attempt.
func ShowHeldChanges(next, host *corev1.Pod, held []HeldChange, now time.Time) {
	var edits, resizes []HeldChange
	for _, change := range held {
		if change.Field == fieldEphemeral {
			showHeldContainer(next, host, change)
			continue
		}
		if edits = append(edits, change); change.Field == fieldResources {
			resizes = append(resizes, change)
		}
	}
	next.Status.Conditions = slices.DeleteFunc(next.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == marks.ChangesCondition && len(edits) == 0
	})
	if len(edits) > 0 {
		shown := corev1.PodCondition{Type: marks.ChangesCondition, Status: corev1.ConditionFalse, Reason: edits[0].reason()}
		setCondition(&next.Status, withCauses(shown, host, edits, now))
	}
	if len(resizes) > 0 {
		shown := corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonDeferred}
		if resizes[0].Why.Terminal {
			shown.Reason = corev1.PodReasonInfeasible
		}
		setCondition(&next.Status, withCauses(shown, host, resizes, now))
	}
}

func withCauses(shown corev1.PodCondition, host *corev1.Pod, held []HeldChange, now time.Time) corev1.PodCondition {
	var causes []string
	for _, change := range held {
		causes = append(causes, change.Message())
	}
	shown.Message, shown.LastTransitionTime = fault.Clip(strings.Join(causes, "; "), maxStatusText), metav1.NewTime(now)
	if was := condition(&host.Status, shown.Type); was != nil {
		shown.LastTransitionTime = was.LastTransitionTime
		mayVary := slices.ContainsFunc(held, func(h HeldChange) bool { return !h.Why.Terminal })
		if mayVary && was.Reason == shown.Reason {
			shown.Message = was.Message
		}
	}
	return shown
}

func showHeldContainer(next, host *corev1.Pod, change HeldChange) {
	at := slices.IndexFunc(next.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return c.Name == change.Name })
	if at < 0 || EphemeralStatus(next, change.Name) != nil {
		return
	}
	waiting := corev1.ContainerStateWaiting{Reason: change.reason(), Message: change.Message()}
	if was := EphemeralStatus(host, change.Name); was != nil && was.State.Waiting != nil && was.State.Waiting.Reason == waiting.Reason {
		waiting = *was.State.Waiting
	}
	next.Status.EphemeralContainerStatuses = append(next.Status.EphemeralContainerStatuses, corev1.ContainerStatus{
		Name: change.Name, Image: next.Spec.EphemeralContainers[at].Image, State: corev1.ContainerState{Waiting: &waiting},
	})
}

// EphemeralStatus returns the status of one of a pod's ephemeral containers, or nil.
func EphemeralStatus(pod *corev1.Pod, name string) *corev1.ContainerStatus {
	statuses := pod.Status.EphemeralContainerStatuses
	if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); at >= 0 {
		return &statuses[at]
	}
	return nil
}

// ShadowEdits returns the images that somebody has changed on a shadow, whose pod is its operator's to change.
func ShadowEdits(shadow, original *corev1.Pod) (held []HeldChange) {
	// The host's admission may have rewritten an image as the shadow was made, which raises no generation.
	if wasEdited := shadow.Generation > 1+int64(len(shadow.Spec.EphemeralContainers)); !wasEdited {
		return nil
	}
	eachContainer(&shadow.Spec, func(c *corev1.Container) {
		if image := containerNamed(&original.Spec, c.Name).Image; image != c.Image {
			held = append(held, HeldChange{Part{fieldImage, c.Name}, fault.Refuse(
				"this pod is a shadow, and the operator's pod has the image %q; edit the job that owns it", image)})
		}
	})
	return held
}
