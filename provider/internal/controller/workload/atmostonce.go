package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Why one host object cannot start twice, whatever crashes:
//
//  1. One node has it. A pod's binding cannot be undone. Anything else, a pool's pod included, is claimed by a write
//     that carries the resourceVersion that was read, so only one node can win (claim).
//  2. One copy is on record. The copy's UID is written on the host object by the same compare-and-swap
//     (writeRecord). Once a copy is on record, or may have run, none is ever created again: if it has
//     gone, the workload is lost (chooseStage).
//  3. A pod's copy is created behind a scheduling gate, which is lifted only after it is on record
//     (forwardSteps, ungate). A repeat or a stale leader makes at worst a copy that never runs, and is swept away.
//  4. A custom resource has no gate, so the attempt itself goes on record first (intend). It is created under
//     its one fixed name, with a deadline inside the leader's lease (createWithinLease), and the finalizer keeps
//     that name taken until the copy's end is on the host. An attempt that left no copy is repeated only if the
//     remote's history shows that it made none (inquire.go). Its create may still be on the way, so the
//     repeat keeps the name for a while (nameHeldFor). So a quick result may go ahead of its record (postpone.go).
//  5. A cache can be behind, so it is never trusted for what cannot be undone (needsLiveRead).
//  6. A claim is given up only with proof that nothing runs, or ever will (canHandBack). With no copy on record,
//     points 3 and 4 are that proof. With one, the intent goes on record, and the copy is deleted with the
//     resourceVersion that showed it idle: a pod with no node, or a suspended job (handBackSteps). A pod that is being
//     deleted cannot be bound, and the finalizer keeps it in sight across a crash. The release is a compare-and-swap
//     that starts a new epoch, and lists the copy as one that never counts again.
//  7. A restore of the remote takes nothing off the record, so an erased copy is lost as any other. One that comes back
//     from before its start or its end is deleted (rollback.go).

// factsOf says whose a host object is, and whether anything may have run for it. record is the most that its
// record has said, and stored is what the object holds now. Field managers count too, as they outlive an erased record.
func factsOf(node string, host hostFacts, record, stored marks.Record) facts {
	return facts{
		host:         host,
		claimed:      record.Node != "",
		elsewhere:    cmp.Or(record.Node, host.claimedBy, host.ranOn, node) != node || cmp.Or(host.claimedBy, node) != node,
		handingBack:  record.HandBack != marks.HandBack{},
		refused:      record.IsRefused(),
		unanswered:   record.Unanswered,
		recorded:     record.HasCopy(),
		recordErased: record.HasCopy() && stored.Copy != record.Copy,
		attempted:    record.Intent,
		mayHaveRun:   record.Intent || host.ranOn == node,
	}
}

// stage is how far a workload has come. plan.go has the steps of each.
type stage string

const (
	stageRest     stage = "rest"      // Nothing is left to do.
	stageForward  stage = "forward"   // Make a copy, or take the gated one that there is. Record it, and start it.
	stageAdopt    stage = "adopt"     // A crash has kept a copy off the record that runs, or whose end the host has.
	stageStart    stage = "start"     // The recorded copy is still behind its gate.
	stageFollow   stage = "follow"    // The copy runs.
	stageBind     stage = "bind"      // The copy of a pool's pod has a node, so the host pod gets its own.
	stageHandBack stage = "hand back" // The recorded copy is idle, and the claim is being given up.
	stageKeep     stage = "keep"      // That was the intent, but the copy was quicker.
	stageSettle   stage = "settle"    // The end is on the host, so the copy may go.
	stageAwait    stage = "await"     // Somebody else has deleted the copy, and it has yet to stop.
	stageLose     stage = "lose"      // The copy will never end.
	stageDiscard  stage = "discard"   // The copy must not run.
	stageRollBack stage = "roll back" // The copy has gone back in time, and would run again.
	stageStop     stage = "stop"      // The host object is being deleted, and its copy goes first.
	stageFinish   stage = "finish"    // The copy has gone, so the host object may go too.
)

// chooseStage returns stageForward, the only stage that creates anything, only if nothing has ever been free to run.
func chooseStage(f facts) stage {
	switch {
	case f.elsewhere:
		return stageRest
	case f.copy == nil:
		return stageWithoutCopy(f)
	case f.host.deleting:
		return stageStop
	case f.rolledBack && !f.handingBack:
		return stageRollBack
	case f.host.ended():
		if endCameFirst := !f.recorded && f.attempted && f.host.ranOn != "" && f.copy.ended(); endCameFirst {
			return stageAdopt
		}
		if !f.recorded || f.copy.gated {
			return stageDiscard
		}
		return stageSettle
	case f.handingBack && f.recorded:
		if f.copy.neverResumes() || f.copy.isIdle() {
			return stageHandBack
		}
		return stageKeep
	case f.copy.interrupted:
		if f.copy.gated && !f.recorded {
			return stageDiscard
		}
		if f.host.unbound && !f.copy.idle {
			// It has run here, and only a pod with a node has logs.
			return stageBind
		}
		if !f.copy.stopped {
			return stageAwait
		}
		return stageLose
	case !f.recorded && f.copy.gated:
		return stageForward
	case !f.recorded:
		return stageAdopt
	case f.copy.gated:
		return stageStart
	case f.host.unbound && (!f.copy.idle || f.copy.ended()):
		return stageBind
	default:
		return stageFollow
	}
}

func stageWithoutCopy(f facts) stage {
	switch {
	case f.host.deleting:
		return stageFinish
	case f.host.ended():
		return stageRest
	case f.recorded || f.mayHaveRun:
		return stageLose
	default:
		return stageForward
	}
}

// canHandBack reports whether there is proof that nothing runs for a claim, or a way to get it.
func canHandBack(f facts) bool {
	isOpen := f.claimed && !f.elsewhere && !f.host.bound && !f.host.ended() && !f.host.deleting
	switch {
	case !isOpen || f.handingBack || f.unanswered || f.rolledBack:
		return false
	case !f.recorded:
		return !f.mayHaveRun && !f.isFreeToRun()
	default:
		return f.keepsCopies && f.copy != nil && f.copy.isIdle()
	}
}

// handBackSteps can be cut off after any write. An operator can make pods at any time until its object is being deleted.
func handBackSteps(f facts) []step {
	var steps []step
	if !f.copy.deleting && f.hasOperator {
		steps = append(steps, stepMirrorStopping, stepAwaitNoPods)
	}
	if !f.copy.deleting {
		steps = append(steps, stepDeleteIdleCopy)
	}
	if f.hasOperator {
		steps = append(steps, stepAwaitPods, stepAwaitNoPods)
	}
	return append(steps, stepRelease)
}

// needsLiveRead reports whether the stage rests on what a cache cannot vouch for: that the copy has gone,
// or that it still runs after its host object has ended.
func needsLiveRead(f facts) bool {
	if f.copy == nil {
		return f.waitsInForeground() || !f.host.ended() && !f.isNew()
	}
	seemsToRun := !f.copy.stopped && !f.copy.interrupted
	return f.host.ended() && f.recorded && seemsToRun
}

// forwardSteps are in an order that can be cut off after any write. No Secret leaves before the remote has accepted the copy.
func forwardSteps(f facts) []step {
	if f.refused {
		return []step{stepTranslate, stepPrepare, stepTryCreate, stepRequireFields, stepLiftRefusal}
	}
	steps := []step{stepTranslate}
	if f.hasOperator {
		steps = append(steps, stepCharge)
	}
	steps = append(steps, stepAwaitTurn)
	if f.host.unbound && !f.claimed {
		steps = append(steps, stepCreateAhead)
	}
	if !f.host.bound {
		steps = append(steps, stepClaim)
	}
	steps = append(steps, stepPrepare)
	if !f.hasGate {
		return append(steps, stepTryCreate, stepRequireFields, stepSendReferences, stepIntend, stepCreate,
			stepRequireMarks, stepRecord, stepNoteStart)
	}
	if f.copy == nil {
		steps = append(steps, stepCreate)
	}
	return append(steps, stepRequireFields, stepRequireMarks, stepSendReferences, stepRecord, stepUngate, stepNoteStart)
}

// claim makes sure that the host object is this node's, and says where its copy goes.
func (r *reconcile[T]) claim() result {
	record := r.recordToForward()
	record.Namespace = r.remoteNamespace()
	record.Suspended = record.Suspended || r.facts.host.suspended
	if !r.facts.claimed {
		r.catchUp()
	}
	// Nothing can hold up most new jobs, so one write does for both the claim and the intent.
	goesAtOnce := !r.facts.hasGate && !r.facts.claimed && r.obstacle.isDone() && r.sendsNothingAhead() && !r.asksRemoteFirst()
	if goesAtOnce {
		record = r.withIntent(record)
	}
	if r.turn.recordsAtOnce {
		record = r.withCopy(record)
	}
	written := r.writeRecord(r.ctx, record)
	r.notOurs = !written.isDone() && !r.facts.claimed
	r.attempt.intended = goesAtOnce && written.isDone()
	if written.isDone() {
		r.notePlacement()
	}
	return written
}

// intend puts the attempt on record, and so shows that the host object has no copy on record at this moment.
func (r *reconcile[T]) intend() result {
	switch {
	case r.attempt.intended:
		return done
	case !r.record.Intent:
		written := r.writeRecord(r.attemptContext(), r.withIntent(r.record))
		r.attempt.intended = written.isDone()
		return written
	}
	// The intent of an earlier attempt stands. With nothing to write, only a live read shows that no other leader has gone further.
	live, err := r.hostAPI.Live(r.ctx, r.key.Namespace, r.key.Name)
	if err != nil {
		return resultOf(err)
	}
	if isNil(live) || live.GetResourceVersion() != r.host.GetResourceVersion() {
		return waitFor(fault.CacheBehind)
	}
	return done
}

// create makes the copy, or finds the one that an earlier attempt made.
func (r *reconcile[T]) create() result {
	switch {
	case r.hasCopy():
		return done
	case r.facts.hasGate:
		return r.createGated()
	default:
		return r.createWithinLease()
	}
}

// createWithinLease creates a copy that runs at once. The deadline keeps a leader that was frozen from sending it late.
func (r *reconcile[T]) createWithinLease() result {
	ctx, wanted := r.attemptContext(), r.translated.Object
	if r.record.Unanswered {
		wanted.SetAnnotations(labels.Merge(wanted.GetAnnotations(), labels.Set{marks.RepeatedAnnotation: "true"}))
	}
	leased, cancel := context.WithDeadline(ctx, r.Lease.End())
	defer cancel()
	attempt, mayExist := cluster.TrackDelivery(leased)
	created, err := r.asCreatorOf(wanted).Create(attempt, wanted)
	r.attempt.delivered = err == nil || !surelyMadeNothing(err, mayExist())
	if err == nil {
		r.copy = created
		return done
	}
	return r.createFailed(leased, err)
}

// A repeated create may be overtaken by the first, which only a taken name can turn away. Nothing bounds that for sure,
// since Kubernetes has no other condition for a create. A name that no host object wants is kept only as long as
// an API server works on a request.
const lateCreateWindow, lateCreateWindowWithoutHost = 15 * time.Minute, time.Minute

// nameHeldFor returns how much longer the finalizer must keep a copy's name taken.
func nameHeldFor(copied metav1.Object, hostStays bool, now time.Time) time.Duration {
	if copied.GetAnnotations()[marks.RepeatedAnnotation] == "" {
		return 0
	}
	window := lateCreateWindowWithoutHost
	if hostStays {
		window = lateCreateWindow
	}
	return max(0, window-now.Sub(copied.GetCreationTimestamp().Time))
}

// surelyMadeNothing reports whether a failed create may be taken off the record. If not, a copy that came and went
// unseen counts as lost. AlreadyExists gets here only if another's object has the name.
func surelyMadeNothing(err error, delivered bool) bool {
	return apierrors.IsAlreadyExists(err) || !delivered
}

// ungate lets a recorded copy run.
func (r *reconcile[T]) ungate() result {
	patch, err := r.kind.gate.UngatePatch(r.copy)
	if err != nil {
		return resultOf(err)
	}
	return r.Patch(patch).neverRefusal()
}

// recordCopy makes r.copy the only copy that may ever run.
func (r *reconcile[T]) recordCopy(record marks.Record) result {
	return r.writeRecord(r.ctx, r.withCopy(record))
}

func (r *reconcile[T]) withCopy(record marks.Record) marks.Record {
	record = r.withClockAtStart(record)
	record.Namespace, record.Intent, record.Attempt, record.Unanswered = "", false, marks.Attempt{}, false
	record.Suspended, record.Refused = false, false
	record.Copy = marks.Copy{Namespace: r.copy.GetNamespace(), Name: r.copy.GetName(), UID: r.copy.GetUID()}
	return record
}

// writeRecord stores a record on the host object, unless somebody has written that since it was read.
func (r *reconcile[T]) writeRecord(ctx context.Context, record marks.Record) result {
	if r.hostHas(record) {
		return done
	}
	record = r.signed(record)
	patchType, patch, err := r.patchFor(&record)
	if err != nil {
		return resultOf(err)
	}
	return r.patchRecord(ctx, record, patchType, patch)
}

// patchRecord sends a patch that stores a record.
func (r *reconcile[T]) patchRecord(ctx context.Context, record marks.Record, patchType types.PatchType, patch []byte) result {
	host, err := r.hostAPI.Patch(ctx, r.host, patchType, patch)
	if err != nil {
		return hostResult("write its record on", err)
	}
	r.host, r.record = r.hosts.Observe(host), record
	return done
}

// recordPatch is the merge patch that writes a record. Its resourceVersion makes it a compare-and-swap.
type recordPatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	} `json:"spec,omitzero"`
}

// patchFor returns the patch that stores a record. For a pod it also raises a toleration, which the record notes.
func (r *reconcile[T]) patchFor(record *marks.Record) (types.PatchType, []byte, error) {
	var patch recordPatch
	if r.kind.evictable != nil {
		if tolerations, seconds := r.kind.evictable.OutageTolerations(r.host); tolerations != nil {
			patch.Spec.Tolerations, record.Grace = tolerations, seconds
		}
	}
	if (r.facts.hasOperator || r.facts.host.unbound) && marks.ClaimedBy(r.host) == "" {
		data, err := marks.ClaimPatch(r.host, r.hostAPI.GVR.GroupVersion().String(), *record, patch.Spec.Tolerations...)
		return types.JSONPatchType, data, err
	}
	patch.Metadata.ResourceVersion = r.host.GetResourceVersion()
	patch.Metadata.Annotations = map[string]string{marks.RecordAnnotation: record.String()}
	data, err := json.Marshal(patch)
	return types.MergePatchType, data, err
}
