package workload

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// rewritePause paces a contest with somebody else who writes the same status.
const rewritePause = 2 * time.Second

// report says how a fault is shown on the host, and whether the workload is tried again with backoff.
type report struct {
	event  bool
	status shownStatus
	retry  bool
}

type shownStatus string

const (
	statusKept    shownStatus = ""
	statusWaiting shownStatus = "waiting"
	statusFailed  shownStatus = "failed"
)

// reportFacts are what the report of a fault depends on, besides the fault.
type reportFacts struct {
	facts
	// notOurs says that another node may still take the workload.
	notOurs bool
	// wroteStatus says that this process has written the host object's status before.
	wroteStatus bool
	// speaks says that no other node would write it now.
	speaks bool
	// hasWaited says that its status has given a reason to wait, so that it had been let in.
	hasWaited bool
	// turnedAway says that the remote refuses farnode itself, which unlike an outage does not pass.
	turnedAway bool
}

// chooseReport puts a fault where the workload's owner will look: in an event and, until there is a copy, in the status.
func chooseReport(problem *fault.Fault, f reportFacts) report {
	outage := problem.Reason == fault.RemoteUnreachable
	mirrored := f.recorded && !needsFirstStatus(problem, f.facts)
	if outage && mirrored && !f.host.deleting && !f.host.unbound {
		// The node speaks for all that runs there, unless that may be so for good.
		return report{event: f.turnedAway}
	}
	// Every workload is looked at when an outage ends, and a pod that did not ask for the node never will.
	shown := report{event: true, retry: !outage && problem.Reason != fault.NotForwarded}
	statusIsTheCopys := mirrored || f.host.ranOn != ""
	awaitsSetting := problem.MayBeLifted && f.hasWaited
	mayFail := !f.notOurs && !f.host.outlastsRefusal() && !awaitsSetting
	switch {
	case statusIsTheCopys || f.host.ended() || f.host.deleting:
	case problem.Terminal && mayFail:
		shown.status, shown.retry = statusFailed, false
	case !statusIsAnothers(f):
		shown.status = statusWaiting
	}
	return shown
}

// needsFirstStatus reports whether a fault stands in for the operator's first status, without which a controller may give up.
func needsFirstStatus(problem *fault.Fault, f facts) bool {
	if !f.hasOperator {
		return false
	}
	if problem.Reason == fault.RemoteUnreachable && f.host.ranOn == "" {
		return true
	}
	return !problem.Terminal && !f.host.hasStatus
}

// statusIsAnothers reports whether the host's operator, or another node of the pool, wrote its own status first.
func statusIsAnothers(f reportFacts) bool {
	anotherNodes := !f.claimed && f.host.hasStatus && !f.wroteStatus && !f.speaks
	leftToKueue := !f.claimed && f.host.queuedInParts
	return anotherNodes || leftToKueue || f.host.operator != "" || f.host.foundPods
}

// report shows why a step waited, and returns what is left to try again.
func (r *reconcile[T]) report(waited result) result {
	problem := fault.As(waited.err)
	if problem == nil {
		if r.memory.waitOf(r.key).turnedAway && r.Health.Problem() == nil {
			r.Events.TakeBack(r.host, fault.RemoteUnreachable, fault.RemoteUnreachable, "the remote accepts farnode again")
		}
		r.memory.clearWait(r.key)
		return waited
	}
	r.readFacts()
	turnedAway := problem.Reason == fault.RemoteUnreachable && !r.facts.host.ended() && r.Health.IsTurnedAway()
	if turnedAway {
		// That renews the event.
		r.recheckAfter(lineRecheck)
	}
	r.memory.setWait(r.key, waitState{reason: problem.Reason, created: r.host.GetCreationTimestamp().Time, turnedAway: turnedAway})
	wroteStatus := r.memory.get(r.host.GetUID()).lastStatus.digest != ""
	speaks := r.turn.speaks || r.facts.hasOperator && !r.facts.claimed && r.placed().NamesNode()
	shown := chooseReport(problem, reportFacts{
		facts: r.facts, notOurs: r.notOurs, wroteStatus: wroteStatus, speaks: speaks, hasWaited: r.hasWaited(), turnedAway: turnedAway,
	})
	if shown.event {
		r.Events.Warn(r.host, problem.Reason, problem.Message)
	}
	written := done
	switch shown.status {
	case statusWaiting:
		written = r.writeStatus(r.kind.reporter.Waiting(r.host, problem), marks.Manager)
	case statusFailed:
		written = r.writeStatus(r.kind.reporter.Failed(r.host, problem), marks.Manager)
	}
	if !written.isDone() && !written.isPostponed() {
		return written
	}
	if !shown.retry || r.turn.isPaced {
		return waitFor(problem.Reason)
	}
	return waited
}

func (r *reconcile[T]) hasWaited() bool {
	if pod, isPod := any(r.host).(*corev1.Pod); isPod {
		return pod.Status.Reason != ""
	}
	return r.facts.host.hasStatus
}

// withBackoff keeps the backoff of a workload that fails to get a copy and is written to at each attempt, as when
// the remote's words differ every time. The watch reports each write, which would start the next attempt at once.
func (r *reconcile[T]) withBackoff(attempt func() result) result {
	last, version := r.memory.waitOf(r.key), r.host.GetResourceVersion()
	if last.pauses(version, time.Now()) {
		// The queue holds one timer for a key, so that of a deadline must be set again.
		r.readFacts()
		return resultOf(fault.Wait(last.reason, "the last attempt has only just failed"))
	}
	attempted := attempt()
	if written := r.host.GetResourceVersion(); written != version && !r.record.HasCopy() && !r.turn.isPaced {
		r.memory.setWait(r.key, r.memory.waitOf(r.key).afterWrite(last, written, time.Now()))
	}
	return attempted
}

// afterWrite returns the wait after an attempt that wrote to the host object. Only the same reason again earns a pause.
func (w waitState) afterWrite(last waitState, version string, now time.Time) waitState {
	if w.reason == last.reason {
		w.version, w.notBefore = version, now.Add(rewritePause)
	}
	return w
}

// pauses is false once anybody else has written the object.
func (w waitState) pauses(version string, now time.Time) bool {
	return w.version == version && now.Before(w.notBefore)
}
