package check

import (
	"fmt"
	"slices"
)

// wrongResult says how a host object fails to tell the truth about its one started copy, if it has one.
func wrongResult(w workload) string {
	host, copied := w.host, w.copied()
	if at := slices.IndexFunc(host.writes, Write.deletes); at >= 0 && host.writes[at].By.Party == Farnode {
		return "farnode deleted it unasked"
	}
	var result *Object
	if copied != nil {
		result = copied.ended()
	}
	shown := host.ended()
	switch {
	case shown == nil && result != nil && host.final != nil:
		return fmt.Sprintf("its copy ended as %v, which never arrived", result.End())
	case shown == nil, endedBySystem(host):
		return ""
	}
	end := shown.End()
	for _, later := range host.versions[slices.Index(host.versions, shown):] {
		if later.End() != end {
			return fmt.Sprintf("its end %v was replaced by %v", end, later.End())
		}
	}
	switch {
	case end.Outcome == Refused && host.first().Admission().mayRefuse():
		return ""
	case end.Outcome == Lost && (isLostAtItsStart(w) || lostItsRecord(w)):
		return ""
	case copied == nil:
		return fmt.Sprintf("it shows %v, but never started", end)
	case end.Outcome == Lost && mayBeLost(copied):
		return wrongLoss(shown, copied)
	case result == nil:
		return fmt.Sprintf("it shows %v, but its copy did not end", end)
	case end != result.End():
		return fmt.Sprintf("it shows %v, but its copy ended as %v", end, result.End())
	case result.Deleting() && !shown.Deleting():
		return fmt.Sprintf("it shows %v, but its copy was cut short", end)
	}
	return ""
}

// isLostAtItsStart reports whether a pod's copy went with the anchor before it could run, or farnode had to
// delete a job's copy that kept no marks. After a crash just then, nothing shows that it meant to refuse the job.
func isLostAtItsStart(w workload) bool {
	if source := w.host.first(); source.Kind != "Pod" {
		return w.copied() != nil && source.Admission().Writes == EveryWrite
	}
	return w.collected && (len(w.started) == 0 || w.copied().has(collectsGatedCopy))
}

func collectsGatedCopy(w Write) bool {
	return w.Cluster == Remote && w.By.Party == System && w.deletes() && w.Result != nil && !w.Result.Free()
}

// mayBeLost reports whether a stranger deleted a copy before it ended, or took away the finalizer that keeps its result.
func mayBeLost(copied *history) bool {
	result := copied.ended()
	interrupted := result == nil || result.Deleting()
	deleted := copied.has(func(w Write) bool { return w.By.Party == Stranger && w.deletes() })
	return copied.has(stripsFinalizer) || (interrupted && deleted)
}

func stripsFinalizer(w Write) bool {
	return w.By.Party == Stranger && w.Verb == "patch" && len(w.Result.Finalizers) == 0
}

// stopsInPlainSight reports whether a pod's copy ran, and its kubelet was left the time to say how it stopped.
func stopsInPlainSight(copied *history) bool {
	forced := copied.has(func(w Write) bool { return w.By.Party == Stranger && w.Forced })
	ran := copied.first().Kind == "Pod" && copied.find((*Object).Running) != nil
	return ran && !forced && !copied.has(stripsFinalizer)
}

// wrongLoss says how a host object that is rightly lost fails to show how its copy stopped.
// The message is the copy's own, so a host that has it has waited for the stop.
func wrongLoss(shown *Object, copied *history) string {
	if !stopsInPlainSight(copied) {
		return ""
	}
	switch end, result := shown.End(), copied.ended(); {
	case result == nil:
		return fmt.Sprintf("it shows %v, but its copy did not stop", end)
	case end.ExitCode != result.End().ExitCode || end.Message != result.End().Message:
		return fmt.Sprintf("it shows %v, but its copy stopped as %v", end, result.End())
	case result.cause() != "" && shown.cause() != result.cause():
		return fmt.Sprintf("it shows the cause %q, but its copy's was %q", shown.cause(), result.cause())
	}
	return ""
}

// endedBySystem reports whether the host itself failed a pod, as it does when the pod's Node is missing.
func endedBySystem(host *history) bool {
	shown := host.ended()
	return shown != nil && host.has(func(w Write) bool {
		madeTheEnd := w.Result != nil && w.Result.ResourceVersion == shown.ResourceVersion
		return madeTheEnd && w.By.Party == System && w.Subresource == "status"
	})
}
