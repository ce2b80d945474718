package check

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A pool's workload may have several copies, one after another. The rules here say which of them count as a start.

// Pooled reports whether the user left the choice of a member to the pool.
func (o *Object) Pooled() bool { return o.Labels[PoolLabel] != "" }

// Suspended reports whether a job is to have no pods.
func (o *Object) Suspended() bool { return o.Spec.RunPolicy.Suspend }

// OwnedBy reports whether an object is a dependent of another.
func (o *Object) OwnedBy(owner *Object) bool {
	return slices.ContainsFunc(o.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == owner.UID })
}

// hasStarted reports whether a copy may run something. One that names a node counts as soon as it is free to.
func (o *Object) hasStarted() bool {
	switch {
	case !o.Pooled():
		return o.Free()
	case o.Kind == "TFJob":
		return !o.Suspended()
	default:
		return o.Spec.NodeName != ""
	}
}

// start returns the version with which a copy started, or nil.
func (h *history) start() *Object { return h.find((*Object).hasStarted) }

// startedTwice says how more than one copy came to run, unless each was a job that had been suspended in good time.
func startedTwice(w workload, workers []*history) string {
	source := w.host.first()
	if mayMove := source.Pooled() && source.Kind != "Pod"; !mayMove && len(w.started) > 1 {
		return fmt.Sprintf("%d copies were free to run", len(w.started))
	}
	for i := 1; i < len(w.started); i++ {
		if w.host.find((*Object).Suspended) == nil {
			return "a second copy started, though nobody suspended the job"
		}
		if why := stillRuns(w.started[i-1], workers, w.started[i].start()); why != "" {
			return fmt.Sprintf("copy %.8s started, though copy %.8s %s", w.started[i].first().UID, w.started[i-1].first().UID, why)
		}
	}
	return ""
}

// stillRuns says what keeps a job's copy from giving way to the next, which started with the version next.
// One etcd counts the versions of both jobs and pods.
func stillRuns(copied *history, workers []*history, next *Object) string {
	if copied.ended() != nil {
		return "ran to its end"
	}
	if since := copied.suspendedSince(); since == nil || byStorageOrder(next, since) < 0 {
		return "was not suspended for good"
	}
	for _, worker := range workers {
		if !worker.first().OwnedBy(copied.first()) || worker.find((*Object).Running) == nil {
			continue
		}
		if stopped := worker.ended(); stopped == nil || byStorageOrder(next, stopped) < 0 {
			return fmt.Sprintf("had a pod %s that still ran", worker.first().Name)
		}
	}
	return ""
}

// suspendedSince returns the version from which on a job stayed suspended, or nil.
func (h *history) suspendedSince() (since *Object) {
	for _, version := range slices.Backward(h.versions) {
		if !version.Suspended() {
			break
		}
		since = version
	}
	return since
}

// member returns the node whose farnode wrote a copy, or nothing if the log has no such write.
func (h *history) member() string {
	if at := slices.IndexFunc(h.writes, func(w Write) bool { return w.By.Party == Farnode }); at >= 0 {
		return h.writes[at].By.Node
	}
	return ""
}

// wrongNode says how a host pod is not on the member that ran it. One that is deleted, or whose copy vanishes, may never get a node.
func wrongNode(w workload) string {
	if w.host.first().Kind != "Pod" || len(w.started) == 0 || w.started[0].member() == "" {
		return ""
	}
	member := w.started[0].member()
	if bound := w.host.find(func(o *Object) bool { return o.Spec.NodeName != "" }); bound != nil && bound.Spec.NodeName != member {
		return fmt.Sprintf("it is bound to %s, but %s ran it", bound.Spec.NodeName, member)
	}
	showsRunUnbound := func(o *Object) bool {
		lostUnseen := o.End().Outcome == Lost && !stopsInPlainSight(w.started[0])
		showsRun := o.Running() || o.Ended()
		return o.Spec.NodeName == "" && !o.Deleting() && showsRun && !lostUnseen
	}
	if w.host.find(showsRunUnbound) != nil {
		return fmt.Sprintf("it has no node, but shows that %s ran it", member)
	}
	return ""
}

// lostItsRecord reports whether the user erased the record of a pod of which nothing ran.
// That record may have been all that told a hand-back from a loss.
func lostItsRecord(w workload) bool {
	return len(w.started) == 0 && w.host.find(func(o *Object) bool { return o.Labels[ErasedLabel] != "" }) != nil
}

// wentUnbound reports whether a host pod was deleted while it had no node. It then goes at once, with or without force.
func wentUnbound(host *history) bool {
	return host.has(func(w Write) bool { return w.deletes() && w.Result != nil && w.Result.Spec.NodeName == "" })
}

// moved reports whether more than one member has had a copy that was free to run.
func (w workload) moved() bool {
	return slices.ContainsFunc(w.freed, func(h *history) bool { return h.first().Namespace != w.freed[0].first().Namespace })
}
