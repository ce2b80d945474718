package workload

import (
	"cmp"
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Why one host object cannot start twice, whatever crashes:
//
//  1. One node has it. A pod's binding cannot be undone. Anything else is claimed by a write that
//     carries the resourceVersion that was read, so only one node can win (claim).
//  2. One copy is on record. The copy's UID is written on the host object by the same compare-and-swap
//     (writeRecord). Once a copy is on record, or may have run, none is ever created again: if it has
//     gone, the workload is lost (chooseStage).
//  3. A pod's copy is created behind a scheduling gate, which is lifted only after it is on record
//     (forwardSteps, ungate). A repeat or a stale leader makes at worst a copy that never runs, and is swept away.
//  4. A custom resource has no gate. It is created under its one fixed name, just after a write or a live
//     read of its claim, and with a deadline inside the leader's lease (createWithinLease). The finalizer
//     keeps that name taken until the copy's end is on the host. With the finalizer turned off, the
//     attempt itself goes on record first.
//  5. A cache can be behind, so it is never trusted for what cannot be undone (needsLiveRead).

// factsOf says whose a host object is, and whether anything may have run for it. record is the most that its
// record has said, and stored is what the object holds now. A mirrored status counts too, as it outlives an erased record.
func factsOf(node string, host hostFacts, record, stored marks.Record) facts {
	return facts{
		host:         host,
		claimed:      record.Node != "",
		elsewhere:    cmp.Or(record.Node, host.ranOn, node) != node,
		recorded:     record.HasCopy(),
		recordErased: record.HasCopy() && stored.Copy != record.Copy,
		mayHaveRun:   record.Intent || host.ranOn == node,
	}
}

// stage is how far a workload has come. plan.go has the steps of each.
type stage string

const (
	stageRest    stage = "rest"    // Nothing is left to do.
	stageForward stage = "forward" // Make a copy, or take the gated one that there is. Record it, and start it.
	stageAdopt   stage = "adopt"   // A copy runs that a crash kept off the record.
	stageStart   stage = "start"   // The recorded copy is still behind its gate.
	stageFollow  stage = "follow"  // The copy runs.
	stageSettle  stage = "settle"  // The end is on the host, so the copy may go.
	stageLose    stage = "lose"    // The copy will never end.
	stageDiscard stage = "discard" // The copy must not run.
	stageStop    stage = "stop"    // The host object is being deleted, and its copy goes first.
	stageFinish  stage = "finish"  // The copy has gone, so the host object may go too.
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
	case f.host.ended():
		if !f.recorded || f.copy.gated {
			return stageDiscard
		}
		return stageSettle
	case f.copy.interrupted:
		if f.copy.gated && !f.recorded {
			return stageDiscard
		}
		return stageLose
	case !f.recorded && f.copy.gated:
		return stageForward
	case !f.recorded:
		return stageAdopt
	case f.copy.gated:
		return stageStart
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

// needsLiveRead reports whether the stage rests on what a cache cannot vouch for: that the copy has gone,
// or that it still runs after its host object has ended.
func needsLiveRead(f facts) bool {
	if f.copy == nil {
		return !f.host.ended() && !f.isNew()
	}
	seemsToRun := !f.copy.stopped && !f.copy.interrupted
	return f.host.ended() && f.recorded && seemsToRun
}

// forwardSteps are in an order that can be cut off after any write.
func forwardSteps(f facts) []step {
	steps := []step{stepTranslate}
	if !f.host.bound {
		steps = append(steps, stepClaim)
	}
	steps = append(steps, stepPrepare)
	if f.copy == nil {
		steps = append(steps, stepCreate)
	}
	steps = append(steps, stepRecord)
	if f.hasGate {
		steps = append(steps, stepUngate)
	}
	return append(steps, stepNoteStart)
}

// claim makes sure that the host object is this node's, and has no copy on record at this moment.
func (r *reconcile[T]) claim() result {
	record := r.recordWithReferences()
	if !r.hostHas(record) {
		written := r.writeRecord(r.ctx, record)
		r.notOurs = !written.isDone() && !r.facts.claimed
		return written
	}
	// With nothing to write, only a live read shows that no other leader has gone further.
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
	if r.facts.hasGate {
		return r.createGated()
	}
	return r.createWithinLease()
}

// createWithinLease creates a copy that runs at once. The deadline keeps a leader that was frozen from sending it late.
func (r *reconcile[T]) createWithinLease() result {
	ctx, wanted := r.ctx, r.translated.Object
	if !r.Config.Remote.Finalizer {
		// An intent with no attempt would count as a loss, so a reload or a SIGTERM lets both finish.
		ctx = context.WithoutCancel(ctx)
	}
	leased, cancel := context.WithDeadline(ctx, r.Lease.End())
	defer cancel()
	if intended := r.setIntent(leased, true); !intended.isDone() {
		return intended
	}
	attempt, mayExist := cluster.TrackDelivery(leased)
	created, err := r.remoteAPI.Create(attempt, wanted)
	if err == nil {
		r.copy = created
		return done
	}
	failure := r.remoteResult(err, "creating", wanted.GetNamespace())
	if apierrors.IsAlreadyExists(err) {
		if _, found := r.readNameHolder(leased, wanted); !found.isDone() || r.hasCopy() {
			return found
		}
		failure = resultOf(fault.Wait(fault.NameTaken, "another %s is named %q in %q on remote %q; this one goes when that has gone",
			r.kind.name, wanted.GetName(), wanted.GetNamespace(), r.Remote.Name))
	}
	if surelyMadeNothing(err, mayExist()) {
		if withdrawn := r.withdrawIntent(ctx); !withdrawn.isDone() {
			return withdrawn
		}
	}
	return failure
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
	record.Intent = false
	record.Copy = marks.Copy{Namespace: r.copy.GetNamespace(), Name: r.copy.GetName(), UID: r.copy.GetUID()}
	return r.writeRecord(r.ctx, record)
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

// writeRecord stores a record on the host object, unless somebody has written that since it was read.
func (r *reconcile[T]) writeRecord(ctx context.Context, record marks.Record) result {
	if r.hostHas(record) {
		return done
	}
	record = r.signed(record)
	var patch recordPatch
	if r.kind.evictable != nil {
		if tolerations, seconds := r.kind.evictable.OutageTolerations(r.host); tolerations != nil {
			patch.Spec.Tolerations, record.Grace = tolerations, seconds
		}
	}
	patch.Metadata.ResourceVersion = r.host.GetResourceVersion()
	patch.Metadata.Annotations = map[string]string{marks.RecordAnnotation: record.String()}
	data, err := json.Marshal(patch)
	if err != nil {
		return resultOf(err)
	}
	host, err := r.hostAPI.Patch(ctx, r.host, types.MergePatchType, data)
	if err != nil {
		return hostResult("write its record on", err)
	}
	r.host, r.record = r.hosts.Observe(host), record
	return done
}

// hostHas reports whether the host object holds exactly this record of this node's.
func (r *reconcile[T]) hostHas(record marks.Record) bool {
	return r.signed(record).String() == r.host.GetAnnotations()[marks.RecordAnnotation]
}

func (r *reconcile[T]) signed(record marks.Record) marks.Record {
	record.UID, record.Node = r.host.GetUID(), r.Config.NodeName
	return record
}
