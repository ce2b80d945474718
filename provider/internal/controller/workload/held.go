package workload

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// hold returns what keeps a copy that is free to run from starting, where the remote has no event for that.
func (r *reconcile[T]) hold() (hold translate.Hold, isHeld bool) {
	if pod, isPod := any(r.copy).(*corev1.Pod); isPod {
		return translate.PodHold(pod)
	}
	host, copied := any(r.host).(object), any(r.copy).(object)
	hold, isHeld = translate.JobHold(host, copied)
	// A resume that has yet to be sent has a reason of its own.
	return hold, isHeld && !r.facts.copy.ended() && r.Rules().ResourceIsCurrent(host, copied)
}

// warnIfHeld tells of a hold that lasts. Its result is a wait only if another member of a pool might do better, and may be given the work.
func (r *reconcile[T]) warnIfHeld() result {
	hold, isHeld := r.hold()
	// Most copies are placed before their start is overdue, and then cost no timer.
	if !isHeld || !r.awaitStart(fault.CopyStarting).isDone() {
		r.Events.EndLasting(r.host)
		return done
	}
	r.recheckAfter(r.Events.WarnIfLasting(hold.UsualFor, events.Warning{On: r.host, Fault: hold.Fault("its copy", r.Remote.Name)}))
	// Any resume raises the generation. A job that has run keeps its place, since it would start from its spec elsewhere.
	if hold.Reason == fault.SuspendedOnRemote && r.copy.GetGeneration() == 1 {
		return waitFor(hold.Reason)
	}
	return done
}
