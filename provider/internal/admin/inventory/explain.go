package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

const notTaken, stale = "NotTaken", "Stale"

// Explain completes each workload's cause from its pods and from the host's events.
func (i *Inventory) Explain(ctx context.Context, workloads []Workload) error {
	log, err := i.readEvents(ctx)
	if err == nil {
		log.explainAll(workloads)
	}
	return err
}

func (l *eventLog) explainAll(workloads []Workload) {
	for at := range workloads {
		if w := &workloads[at]; !w.isExplained {
			l.explain(w)
			w.isExplained = true
		}
	}
}

func (l *eventLog) explain(w *Workload) {
	for at := range w.Pods {
		p := &w.Pods[at]
		p.Cause = terminating(p.shadow, hasEnded(p.State)).and(l.withRecentPast(p.shadow, p.Cause))
		p.Cause = l.withWarnings(p.Cause, Workload{Pod: p.shadow, UID: p.shadow.UID, State: p.State})
	}
	switch {
	case w.HasEnded():
		l.explainEnded(w)
	case !w.Taken:
		l.explainUntaken(w)
	case w.isInLine && w.Pod == nil:
		w.explainBy(l.newest(w.UID, isFarnodes))
	default:
		l.explainTaken(w)
	}
	w.Cause = terminating(w.object(), w.HasEnded()).and(w.Cause)
}

// explainBy takes a warning, or nil.
func (w *Workload) explainBy(warning *corev1.Event) {
	if warning != nil {
		w.Cause = causeOfEvent(warning)
	}
}

func (l *eventLog) explainEnded(w *Workload) {
	if w.State == translate.StateFailed && w.Message == "" {
		w.explainBy(l.newest(w.UID, func(e *corev1.Event) bool { return isFarnodes(e) && !w.hasOutgrown(e) }))
	}
	w.Cause = l.withWarnings(w.and(w.causeOfPods()), *w)
	if w.State != translate.StateFailed || w.IsKnown() {
		return
	}
	w.Cause = Cause{Reason: "Failed", Message: "its status does not say why"}
	if w.Record.Lost {
		w.Cause = Cause{Reason: string(fault.Lost), Message: "its copy was deleted on the remote"}
	}
}

func (l *eventLog) explainUntaken(w *Workload) {
	// The host's scheduler says of every such pod that it does not tolerate the node's taint, which is beside the point.
	if w.Reason == corev1.PodReasonUnschedulable || w.Reason == "" {
		w.Cause = Cause{Reason: notTaken, Message: joinWords("; ", "farnode has not taken it yet", w.selection().String())}
	}
	if isGated := w.Pod != nil && len(w.Pod.Spec.SchedulingGates) > 0; !isGated {
		w.explainBy(l.newest(w.UID, isFarnodes))
	}
}

func (l *eventLog) explainTaken(w *Workload) {
	if w.hadItsTurn() && isWaitForTurn(w.Reason) {
		w.Cause = Cause{}
	}
	if w.Pod != nil {
		w.Cause = l.withRecentPast(w.Pod, w.Cause)
	}
	w.Cause = w.causeOfPods().and(w.Cause)
	if w.Resource != nil && translate.IsSuspended(w.Resource) {
		w.State, w.Cause = translate.StateWaiting, Cause{Reason: "Suspended", Message: "it is suspended on the host"}.and(w.Cause)
	}
	if w.State == translate.StateWaiting && w.Message == "" {
		w.explainBy(l.newest(w.UID, func(e *corev1.Event) bool { return !isSchedulers(e) && !w.hasOutgrown(e) }))
	}
	if w.lacksPods() {
		l.explainMissingPods(w)
	}
	if w.Record.HasCopy() {
		w.Cause = l.withWarnings(w.Cause, *w)
	}
	switch {
	case w.State != translate.StateWaiting || w.IsKnown():
	case w.Copy.UID == "":
		w.Cause = Cause{Reason: "Forwarding", Message: "it is on its way to the remote"}
	default:
		w.Cause = Cause{Reason: "Forwarded", Message: "the remote has yet to start its copy"}
	}
}

// explainMissingPods goes by the operator's events, since only those tell of a pod that the remote has refused it.
func (l *eventLog) explainMissingPods(w *Workload) {
	warning := l.newest(w.UID, func(e *corev1.Event) bool { return !isFarnodes(e) && !strings.Contains(w.Message, e.Message) })
	w.Cause = w.and(l.dated(warning))
	hidesItsPods := l.newest(w.UID, func(e *corev1.Event) bool { return e.Reason == string(fault.NoShadow) }) != nil
	if warning != nil && len(w.Pods) == 0 && !hidesItsPods {
		w.State = translate.StateWaiting
	}
}

// withRecentPast adds what has lately happened to a pod, unless it is in worse trouble now.
func (l *eventLog) withRecentPast(pod *corev1.Pod, cause Cause) Cause {
	if cause.weight > past {
		return cause
	}
	return causeOfRestart(pod, l.now).and(l.withKubeletsWord(pod, cause))
}

// withKubeletsWord adds why a pod does not start or get ready, such as a volume that cannot be mounted, or what a probe has answered.
func (l *eventLog) withKubeletsWord(pod *corev1.Pod, cause Cause) Cause {
	if !cause.IsKnown() || cause.weight > unready || hasEnded(stateOfPod(pod)) {
		return cause
	}
	warning := l.dated(l.newest(pod.UID, func(e *corev1.Event) bool { return !isFarnodes(e) && !isSchedulers(e) }))
	if warning.IsKnown() {
		cause.weight = past
	}
	return cause.and(warning)
}

// withWarnings adds what farnode has warned of that may still hold, whatever the reason is called.
func (l *eventLog) withWarnings(cause Cause, w Workload) Cause {
	for _, event := range slices.Backward(l.warnings[w.UID]) {
		isMoot := w.State == translate.StateSucceeded && event.Reason != translate.ChangeRefused
		if isFarnodes(event) && !isMoot && !w.hasOutgrown(event) && !strings.Contains(cause.Message, event.Message) {
			cause = cause.and(l.dated(event))
		}
	}
	return cause
}

// lastingWarnings still hold after a start. Any other from before that was a reason to wait.
var lastingWarnings = []string{translate.ChangeRefused, "ChangeUncertain", "HostAddress", "NotReachable", "StaleReference", string(fault.NoShadow)}

// hasOutgrown reports whether a warning of farnode's is from a wait that is over.
func (w *Workload) hasOutgrown(event *corev1.Event) bool {
	switch {
	case !isFarnodes(event) || slices.Contains(lastingWarnings, event.Reason):
		return false
	case w.hadItsTurn() && isWaitForTurn(event.Reason):
		return true
	case isOfOutage(event.Reason) && lastSeen(event).Before(w.reachableSince):
		return true
	case event.Reason == string(fault.NoOperator) && w.Resource != nil && translate.RanOn(w.Resource) != "":
		return true
	default:
		progress := w.lastProgress()
		return !progress.IsZero() && !lastSeen(event).After(progress)
	}
}

func (w *Workload) hadItsTurn() bool { return w.Record.Node != "" && !w.isInLine }

func isWaitForTurn(reason string) bool {
	return reason == string(fault.NoRoom) || reason == string(fault.NoMember)
}

func isOfOutage(reason string) bool {
	return slices.Contains([]fault.Reason{fault.RemoteUnreachable, fault.RemoteError, fault.NamespaceDeleted}, fault.Reason(reason))
}

// lastProgress is when its copy was put on record, or its youngest pod started. It is zero before the first of those.
func (w *Workload) lastProgress() (last time.Time) {
	note := func(at *metav1.Time) {
		if at != nil && at.After(last) {
			last = at.Time
		}
	}
	if w.Record.HasCopy() {
		for _, entry := range w.object().GetManagedFields() {
			if entry.Manager == marks.Manager && entry.Subresource == "" {
				note(entry.Time)
			}
		}
	}
	if w.Pod != nil {
		note(startOnHost(w.Pod))
	}
	for _, p := range w.Pods {
		note(startOnHost(p.shadow))
	}
	return last
}

// startOnHost is a pod's start time, which is the remote's, held to what the host's clock allows. It may be nil.
func startOnHost(pod *corev1.Pod) *metav1.Time {
	switch start, written := pod.Status.StartTime, translate.StatusWrittenAt(pod); {
	case start == nil || written.IsZero():
		return start
	case start.After(written):
		return &metav1.Time{Time: written}
	case start.Before(&pod.CreationTimestamp):
		return &pod.CreationTimestamp
	default:
		return start
	}
}

// selection is what a workload's selectors ask of virtual nodes.
type selection struct {
	asks       bool
	node, pool string
}

func (w *Workload) selection() (s selection) {
	for _, spec := range w.specs() {
		one := translate.NodeLabels{}.Select(spec)
		s = selection{s.asks || one.OptedIn, cmp.Or(s.node, one.Cluster), cmp.Or(s.pool, one.Pool)}
	}
	return s
}

func (w *Workload) specs() []*corev1.PodSpec {
	switch {
	case w.Pod != nil:
		return []*corev1.PodSpec{&w.Pod.Spec}
	case w.Resource != nil:
		return placement.SelectorsOf(w.Definition, w.Resource)
	default:
		return nil
	}
}

func (s selection) String() string {
	switch {
	case s.node != "":
		return fmt.Sprintf("it selects node %q", s.node)
	case s.pool != "":
		return fmt.Sprintf("it selects pool %q", s.pool)
	default:
		return ""
	}
}
