package workload

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// facts are all that the choice of steps depends on.
type facts struct {
	traits
	host hostFacts
	// copy is nil if there is none.
	copy     *copyFacts
	deadline deadlineFacts

	// claimed says that the host object's record names a node, and elsewhere that another node has the object.
	claimed, elsewhere bool
	// recorded says that the record names a copy.
	recorded bool
	// recordErased says that only farnode's memory still has that record, as after kubectl replace.
	recordErased bool
	// recordPostponed says that this is because farnode has yet to write it.
	recordPostponed bool
	// attempted says that the record holds the intent to create a copy.
	attempted bool
	// mayHaveRun says that something may have run for the host object, even if no copy is on record.
	mayHaveRun bool
	// unanswered says that a create may still be on its way.
	unanswered bool
	// refused says that the record holds a refusal which the host object has outlasted.
	refused bool
	// handingBack says that the record holds the intent to give up the claim.
	handingBack bool
	// keepsCopies says that a finalizer keeps a copy that has been deleted.
	keepsCopies bool
	// rolledBack says that the recorded copy has gone back to before its start, its deletion or its end.
	rolledBack bool
	// recovered says that the copy of a kind that never ends runs on, after a failure that the host has taken for its end.
	recovered bool
}

// traits are the facts that hold for a whole kind.
type traits struct {
	// hasGate says that a copy is created behind a scheduling gate.
	hasGate bool
	// hasOperator says that an operator writes the status. One on the host can report an end while the copy runs on.
	hasOperator bool
	// turnedOff says that the config no longer has the kind's plugin, so that only what has started is followed.
	turnedOff bool
}

// hostFacts are what a kind reads from a host object.
type hostFacts struct {
	deletionFacts
	outcome kinds.Outcome
	// bound says that it is a pod on this node.
	bound bool
	// unbound says that it is a pool's pod on no node, and boundElsewhere that somebody has bound one to another despite its claim.
	unbound, boundElsewhere bool
	// unjudged says that it is a pod on no node, on which the host's scheduler has yet to write.
	unjudged bool
	// suspended says that it is a job which is to have no pods.
	suspended bool
	// unscheduled says that it was put there by its nodeName, so that no binding has heeded a cordon.
	unscheduled bool
	// placeholder says that it is a DaemonSet's pod which runs nowhere.
	placeholder bool
	// ranOn is the node that its status came from, if any. It outlives an erased record.
	ranOn string
	// claimedBy is the node that its field managers name. That outlives an erased record too.
	claimedBy string
	// hasStatus says that a custom resource has any status, or a pod a reason to wait, and operator names who on the host, other than farnode, wrote it.
	hasStatus bool
	operator  string
	// neverStarted says that this operator has only held it suspended, until Kueue admitted it.
	neverStarted bool
	// foundPods says that farnode has found pods of that operator's which its status did not show.
	foundPods bool
	// queuedInParts says that Kueue is to admit its pods or runs on the host.
	queuedInParts bool
	// replacedOnFailure says that its controller would answer each failure with a new object at once, without end.
	replacedOnFailure bool
	// longLived says that it is a custom resource which runs until it is deleted.
	longLived bool
}

// copyFacts are what a kind reads from a copy.
type copyFacts struct {
	deletionFacts
	outcome kinds.Outcome
	// silent says that the remote has reported nothing of it that is worth mirroring.
	silent bool
	// gated says that it has never been free to run.
	gated bool
	// idle says that it is a pod with no node, or a job that its operator has suspended. whyUnscheduled is what its scheduler says of the first.
	idle           bool
	whyUnscheduled string
	// interrupted says that it was deleted before it ended, and endUnsure that this is only what it seems.
	interrupted, endUnsure bool
	// stopped says that no container of its own can run any more. An operator's pods are waited for apart.
	stopped bool
	// unmarked says that somebody has changed its marks, and lacksOwner that it is a pod with one of its two owners missing.
	unmarked, lacksOwner bool
	// ranAgain says that its end is not that of the run which the host has.
	ranAgain bool
}

// deletionFacts say how far an object's deletion has come.
type deletionFacts struct {
	deleting bool
	// grace is the deletion's grace period in seconds, if it has one.
	grace         *int64
	hasFinalizers bool
	// inForeground says that it is to stay until its dependents have gone.
	inForeground bool
	// stalled says that it needs deleting again. recheck says when that can be told, if it is too early.
	stalled bool
	recheck time.Duration
}

// deletionOf takes the clock of the object's cluster.
func deletionOf(object metav1.Object, clock *cluster.Clock) deletionFacts {
	stalled, recheck := cluster.DeletionStalled(object, clock.Now())
	return deletionFacts{
		deleting: object.GetDeletionTimestamp() != nil, grace: object.GetDeletionGracePeriodSeconds(),
		hasFinalizers: len(object.GetFinalizers()) > 0, stalled: stalled, recheck: recheck,
		inForeground: object.GetDeletionTimestamp() != nil && slices.Contains(object.GetFinalizers(), metav1.FinalizerDeleteDependents),
	}
}

func (d deletionFacts) needsDelete() bool { return !d.deleting || d.stalled }

func (d deletionFacts) hasNoGrace() bool { return d.grace != nil && *d.grace == 0 }

func (h hostFacts) ended() bool { return h.outcome != kinds.Unfinished }

// outlastsRefusal reports whether a refusal only has it wait, for an edit or for another config.
func (h hostFacts) outlastsRefusal() bool { return h.replacedOnFailure || h.longLived }

// isOver reports whether the copy has surely ended. An operator on the host cannot know that.
func (h hostFacts) isOver() bool { return h.ended() && h.operator == "" }

// staysWithOperator reports whether the host's operator may have started the job. The admission policies then let it go on.
func (h hostFacts) staysWithOperator() bool {
	return h.foundPods || h.operator != "" && !h.neverStarted
}

// staysSplit reports whether the host's operator has a job that no one cluster can run. It keeps that even if it has never started it.
func (h hostFacts) staysSplit(choice placement.Choice) bool { return h.operator != "" && choice.Split }

func (c copyFacts) ended() bool { return c.outcome != kinds.Unfinished }

// isIdle reports whether the copy runs nothing now, and could yet.
func (c copyFacts) isIdle() bool { return c.idle && !c.deleting && !c.ended() }

// neverResumes reports whether the copy was deleted while it was idle, before it had ended.
func (c copyFacts) neverResumes() bool { return c.idle && c.interrupted }

// isNew reports whether there is no sign that the host object ever had a copy.
func (f facts) isNew() bool { return f.copy == nil && !f.recorded && !f.mayHaveRun }

// isCreatedAhead reports whether a pool's pod that may still start has only a gated copy, which is not on record.
func (f facts) isCreatedAhead() bool {
	isOpen := f.host.unbound && !f.host.deleting && !f.host.ended()
	return isOpen && !f.recorded && f.copy != nil && f.copy.gated && !f.copy.deleting
}

// isFreeToRun reports whether there is a copy that no gate holds.
func (f facts) isFreeToRun() bool { return f.copy != nil && !f.copy.gated }

// graceShortened reports whether the host object was deleted again, with less grace than its copy was given.
func (f facts) graceShortened() bool {
	return f.host.grace != nil && f.copy.grace != nil && *f.host.grace < *f.copy.grace
}

// readFacts brings r.facts up to date with r.host, r.record and r.copy.
func (r *reconcile[T]) readFacts() {
	record := r.record
	record.Intent = record.Intent && !r.attempt.madeNothing()
	r.facts = factsOf(r.Config.NodeName, r.kind.reader.ReadHost(r.host), record, marks.RecordOf(r.host))
	r.facts.traits = r.kind.traits()
	_, r.facts.recordPostponed = r.recordPostponedSince()
	r.facts.deadline = r.readDeadline()
	r.recheckAfter(r.facts.host.recheck)
	if !r.hasCopy() {
		return
	}
	copied := r.kind.reader.ReadCopy(r.copy)
	copied.unmarked = !r.hasAllMarks(r.copy)
	r.facts.keepsCopies = slices.Contains(r.copy.GetFinalizers(), marks.Finalizer)
	switch settled := r.memory.get(r.host.GetUID()).end; {
	case copied.endUnsure && settled.copy == r.copy.GetUID():
		copied.interrupted, copied.endUnsure = settled.interrupted, false
	case copied.interrupted && !copied.endUnsure && !copied.gated:
		// Once it has ended, that may no longer show. A gated copy that is deleted may get a successor.
		r.memory.update(r.host.GetUID(), func(s *objectState) { s.end = settledEnd{r.copy.GetUID(), true} })
	}
	r.facts.copy = &copied
	r.readRollback()
	r.recheckAfter(copied.recheck)
}

func (c *copyFacts) setInterruption(judged translate.Interruption) {
	c.interrupted, c.endUnsure = judged.Seems(), !judged.IsSure()
}
