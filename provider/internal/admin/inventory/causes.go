package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const notTaken = "NotTaken"

// causeOf reads from a pod's status why it waits or failed.
func causeOf(pod *corev1.Pod) (reason, message string) {
	status := pod.Status
	if status.Phase == corev1.PodRunning || status.Phase == corev1.PodSucceeded {
		return "", ""
	}
	if status.Reason != "" || status.Message != "" {
		return status.Reason, status.Message
	}
	for _, c := range status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason, c.Message
		}
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if end := c.State.Terminated; end != nil && end.ExitCode != 0 {
			return end.Reason, fmt.Sprintf("container %s exited with code %d", c.Name, end.ExitCode)
		}
		if waiting := c.State.Waiting; waiting != nil {
			return waiting.Reason, waiting.Message
		}
	}
	return "", ""
}

// noteWaitingShadows counts a job as waiting while the remote has found no place, or no image, for one of its pods.
func (w Work) noteWaitingShadows() {
	stuck := map[types.UID]*corev1.Pod{}
	for _, shadow := range w.Shadows {
		_, message := causeOf(shadow)
		isStuck := message != "" && shadow.Status.Phase == corev1.PodPending
		if job := metav1.GetControllerOfNoCopy(shadow); job != nil && isStuck {
			stuck[job.UID] = shadow
		}
	}
	for i := range w.Workloads {
		job := &w.Workloads[i]
		if shadow := stuck[job.UID]; shadow != nil && job.State == translate.StateRunning {
			reason, message := causeOf(shadow)
			job.State = translate.StateWaiting
			job.Reason, job.Message = reason, "pod "+shadow.Name+": "+message
		}
	}
}

// Explain fills in, from the host's warning events, why workloads wait where their status does not say.
func (i *Inventory) Explain(ctx context.Context, workloads []Workload) error {
	warnings, err := i.readWarnings(ctx)
	if err != nil {
		return err
	}
	explain(workloads, warnings)
	return nil
}

// readWarnings returns the host's warning events, oldest first.
func (i *Inventory) readWarnings(ctx context.Context) ([]*corev1.Event, error) {
	if i.warnings != nil {
		return i.warnings, nil
	}
	events, err := List[*corev1.Event](ctx, i.host.Core.CoreV1().Events(metav1.NamespaceAll).List, "type="+corev1.EventTypeWarning)
	if err != nil {
		return nil, fmt.Errorf("listing events on the host: %w", err)
	}
	slices.SortStableFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	i.warnings = append([]*corev1.Event{}, events...)
	return i.warnings, nil
}

// warningsIfAllowed keeps the list of all nodes open to a user who may not read events.
func (i *Inventory) warningsIfAllowed(ctx context.Context) ([]*corev1.Event, error) {
	warnings, err := i.readWarnings(ctx)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return warnings, err
}

// newestOf returns each object's last warning, and its last from farnode.
func newestOf(warnings []*corev1.Event) (ofAnybody, ofFarnode map[types.UID]*corev1.Event) {
	ofAnybody, ofFarnode = map[types.UID]*corev1.Event{}, map[types.UID]*corev1.Event{}
	for _, event := range warnings {
		ofAnybody[event.InvolvedObject.UID] = event
		if event.Source.Component == marks.Manager {
			ofFarnode[event.InvolvedObject.UID] = event
		}
	}
	return ofAnybody, ofFarnode
}

func explain(workloads []Workload, warnings []*corev1.Event) {
	newest, newestOfFarnode := newestOf(warnings)
	for i := range workloads {
		switch w := &workloads[i]; {
		case !w.Taken:
			// The host's scheduler says of every such pod that it does not tolerate the node's taint, which is beside the point.
			if w.Reason == corev1.PodReasonUnschedulable || w.Reason == "" {
				w.Reason, w.Message = notTaken, "farnode has not taken it yet"
			}
			w.explainBy(newestOfFarnode[w.UID])
		case w.isInLine && w.Pod == nil:
			w.explainBy(newestOfFarnode[w.UID])
		case w.hasOutgrown(w.Reason):
			w.Reason, w.Message = "", ""
			w.explainBy(nil)
		case w.Message == "":
			if last := newest[w.UID]; last != nil && w.hasOutgrown(last.Reason) {
				delete(newest, w.UID)
			}
			w.explainBy(newest[w.UID])
		}
	}
}

// hasOutgrown reports whether a reason is from the wait for its turn, which it has had since.
func (w *Workload) hasOutgrown(reason string) bool {
	hadItsTurn := w.State == translate.StateWaiting && w.Record.Node != "" && !w.isInLine
	return hadItsTurn && (reason == string(fault.NoRoom) || reason == string(fault.NoMember))
}

// explainBy takes the workload's last warning, or nil.
func (w *Workload) explainBy(warning *corev1.Event) {
	waiting := w.State == translate.StateWaiting
	if warning != nil {
		failedByFarnode := w.State == translate.StateFailed && warning.Source.Component == marks.Manager
		if waiting || failedByFarnode {
			w.Reason, w.Message = warning.Reason, warning.Message
		}
		return
	}
	switch {
	case !waiting || w.Reason != "":
	case w.Copy.UID == "":
		w.Reason, w.Message = "Forwarding", "it is on its way to the remote"
	default:
		w.Reason, w.Message = "Forwarded", "the remote has yet to start its copy"
	}
}
