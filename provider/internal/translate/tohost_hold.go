package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// admissionTime is how long a queue that has room may take to let work through.
	admissionTime = 3 * time.Second
	// schedulerTime is how long a busy scheduler may take to come to a pod.
	schedulerTime = 30 * time.Second
)

// A Hold is a wait on the remote of which no event there tells.
type Hold struct {
	Reason fault.Reason
	// Why goes after the words for what is held.
	Why string
	// UsualFor is how long healthy work may be held so.
	UsualFor time.Duration
}

// Fault returns the words for the host. what is a subject such as "its copy".
func (h Hold) Fault(what, remote string) *fault.Fault {
	return fault.Wait(h.Reason, "%s on remote %q %s", what, remote, h.Why)
}

// PodHold returns what keeps a copy, or an operator's pod, from being judged by a scheduler. farnode's own gate is no hold.
func PodHold(remote *corev1.Pod) (hold Hold, isHeld bool) {
	isPending := remote.Spec.NodeName == "" && remote.DeletionTimestamp == nil && kinds.PodOutcome(remote) == kinds.Unfinished
	switch {
	case !isPending || IsGated(remote):
		return Hold{}, false
	case len(remote.Spec.SchedulingGates) > 0:
		return Hold{fault.SchedulingGated, describeGates(remote), admissionTime}, true
	}
	// The API server's condition for a gated pod stays when the gates have gone, until a scheduler writes another.
	if c := condition(&remote.Status, corev1.PodScheduled); c != nil && c.Reason != corev1.PodReasonSchedulingGated {
		return Hold{}, false
	}
	why := fmt.Sprintf("waits for the scheduler %q, which has said nothing of it: that may not run there, be busy, or wait for a whole pod group",
		cmp.Or(remote.Spec.SchedulerName, corev1.DefaultSchedulerName))
	return Hold{fault.NoScheduler, why, schedulerTime}, true
}

func describeGates(remote *corev1.Pod) string {
	var gates []string
	for _, gate := range remote.Spec.SchedulingGates {
		gates = append(gates, fmt.Sprintf("the scheduling gate %q, which %s", gate.Name, whatLifts(gate, remote.Labels)))
	}
	slices.Sort(gates)
	return "is held by " + strings.Join(gates, ", and by ")
}

func whatLifts(gate corev1.PodSchedulingGate, labels map[string]string) string {
	switch {
	case gate.Name == marks.KueueTopologyGate:
		return "Kueue there lifts when it has chosen nodes for the pod's group"
	case isKueueGate(gate):
		return "Kueue there lifts when " + queueOf(labels) + " admits it"
	default:
		return "the controller there that goes by that name lifts; ask the remote's owner"
	}
}

func queueOf(labels map[string]string) string {
	if queue := labels[marks.KueueQueueLabel]; queue != "" {
		return fmt.Sprintf("the LocalQueue %q", queue)
	}
	return "its queue"
}

// JobHold returns the hold of a job whose copy is suspended though the job is not. The copy must have all the host's edits.
func JobHold(host, copied *unstructured.Unstructured) (hold Hold, isHeld bool) {
	if !IsSuspended(copied) || IsSuspended(host) {
		return Hold{}, false
	}
	remedy := "a queue such as Kueue, a webhook or a person there has done that, and must resume it; ask the remote's owner"
	if labels := copied.GetLabels(); labels[marks.KueueQueueLabel] != "" {
		remedy = "Kueue there resumes it when " + queueOf(labels) + " admits it"
	}
	return Hold{fault.SuspendedOnRemote, "is suspended, though the job is not: " + remedy, admissionTime}, true
}

// showGates has kubectl print SchedulingGated for a host pod, as it would on the remote. A pod with a node cannot have the gates themselves.
func (r Rules) showGates(pod, remote *corev1.Pod) {
	if hold, _ := PodHold(remote); hold.Reason == fault.SchedulingGated {
		setCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: pod.CreationTimestamp,
			Reason: corev1.PodReasonSchedulingGated, Message: hold.Fault("the pod", r.Config.NodeName).Message,
		})
	}
}
