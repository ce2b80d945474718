package check

import (
	"fmt"
	"slices"
)

// forces reports whether somebody other than farnode deleted an unfinished host pod at once.
func forces(w Write) bool {
	if w.By.Party == Farnode || !w.deletes() {
		return false
	}
	if w.Result == nil {
		return w.Forced
	}
	return w.Result.hasNoGrace() && !w.Result.Ended()
}

// givenUp reports whether the host did not wait for a pod's copy to stop, so that nothing is promised of that.
func givenUp(host *history) bool { return host.has(forces) || endedBySystem(host) }

// deletesRunningPod reports whether farnode deleted a pod's copy while its container ran.
func deletesRunningPod(w Write) bool {
	return w.By.Party == Farnode && w.deletes() && w.Result != nil && w.Result.Kind == "Pod" && w.Result.Running()
}

// wrongGrace says how farnode gave a running copy another grace than a local pod would have got.
// The run deletes a pod either with the grace of its spec or with none.
func wrongGrace(w workload) string {
	copied := w.copied()
	if copied == nil {
		return ""
	}
	cutShort := copied.has(func(write Write) bool { return deletesRunningPod(write) && write.Forced })
	wentAtOnce := w.host.first().Pooled() && wentUnbound(w.host)
	if isOwedGrace := wentAtOnce || !givenUp(w.host); cutShort && isOwedGrace && stopsInPlainSight(copied) {
		return "farnode killed its copy at once, though nobody deleted it by force"
	}
	if w.host.first().Pooled() {
		// A farnode that has not seen the pod with its node cannot tell that force was used.
		return ""
	}
	onHost, onRemote := slices.IndexFunc(w.host.writes, Write.deletes), slices.IndexFunc(copied.writes, deletesRunningPod)
	// A copy that is to be refused may be deleted for that reason, while its host pod happens to go.
	if onHost < 0 || onRemote < 0 || w.host.first().Admission().mayRefuse() {
		return ""
	}
	if first := copied.writes[onRemote]; forces(w.host.writes[onHost]) && !first.Result.hasNoGrace() {
		return "it was deleted by force, but its copy got a grace"
	}
	return ""
}

// mustWaitFor reports whether a pod's replacement is promised not to run beside it.
func mustWaitFor(predecessor workload) bool {
	return predecessor.host != nil && predecessor.copied() != nil && stopsInPlainSight(predecessor.copied()) && !givenUp(predecessor.host)
}

// overlap says how a replacement's copy was free to run before its predecessor's had stopped.
func overlap(replacement, predecessor workload) string {
	freed, stopped := replacement.freed[0].find((*Object).Free), predecessor.copied().ended()
	if stopped == nil || byStorageOrder(freed, stopped) < 0 {
		return fmt.Sprintf("its copy was free to run while that of %s still ran", predecessor.host.first().ID())
	}
	return ""
}
