package workload

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// The steps here give up a claim, so that another node can take the workload. atmostonce.go says when that is safe,
// and this file when it is wanted.

// alternativeRecheck is how often a workload that is overdue looks for another member.
const alternativeRecheck = 2 * time.Second

// reviewClaim hands back what must not start here any more, however much room there is.
func (r *reconcile[T]) reviewClaim() result {
	why, reviewed := r.whyNotHere()
	if why == "" {
		return reviewed
	}
	return r.handBack(marks.HandBack{Why: why})
}

func (r *reconcile[T]) whyNotHere() (string, result) {
	if pod, isPod := any(r.host).(*corev1.Pod); isPod && r.facts.host.boundElsewhere {
		// A member of an older release would take the release for an erased record, and never run the pod.
		p, _ := r.Waitlist.Pool()
		if other, isMember := p.Member(pod.Spec.NodeName); isMember && !other.Publishes {
			return "", done
		}
		return "it has been bound to another node", done
	}
	disowned, err := r.kind.placer.Disowns(r.ctx, r.Policy, r.host, r.record)
	if err != nil {
		return "", resultOf(err)
	}
	if disowned {
		return "its selectors have changed", done
	}
	p, known := r.poolOf()
	if p == nil {
		return "", known
	}
	w := r.placed()
	// A copy cannot be deleted on a remote that is out of reach, so the intent would only hold it up afterwards.
	canAct := r.Node.Registered() && (!r.facts.recorded || r.Health.Problem() == nil)
	if closed := fault.As(r.Node.CheckSchedulable(w.Tolerations)); closed != nil && canAct {
		return closed.Message, done
	}
	if isResumed := r.facts.hasOperator && r.hasCopy() && !w.Suspended; isResumed && r.translateHost() == nil {
		if lack := r.misfit(*p, w); lack != "" {
			return "it " + lack, done
		}
	}
	return "", done
}

// reviewWait hands back a workload that this member has refused after all, or that has waited here for too long.
func (r *reconcile[T]) reviewWait(taken result) result {
	p, _ := r.poolOf()
	if p == nil || !waitsForMember(taken, r.facts) {
		return taken
	}
	w := r.placed()
	if refusal := fault.As(taken.err); taken.isRefusal() && !r.facts.recorded {
		return r.passOnRefusal(*p, w, refusal)
	}
	if lostVolume(taken, r.facts) {
		if handed := r.handBack(marks.HandBack{Why: taken.err.Error()}); !handed.isDone() {
			return handed
		}
		return taken
	}
	var since time.Time
	r.memory.update(w.UID, func(s *objectState) {
		if s.waitingSince.IsZero() {
			s.waitingSince = time.Now()
		}
		since = s.waitingSince
	})
	waited, limit := time.Since(since), r.Config.HandBackAfter.Duration
	if waited < limit {
		r.recheckAfter(limit - waited)
		return taken
	}
	member := r.Waitlist.Alternative(w, waited)
	if member == "" {
		r.recheckAfter(alternativeRecheck)
		return taken
	}
	if r.isTiedByVolume() {
		return taken
	}
	reason := taken.reason
	if r.facts.recorded && taken.err == nil {
		hold, _ := r.hold()
		reason = hold.Reason
		if reason == "" || reason == fault.NoScheduler {
			reason = fault.Unschedulable
		}
	}
	why := fmt.Sprintf("it has not started in %s (%s), and %s has room", limit, reason, member)
	if handed := r.handBack(marks.HandBack{Why: why, Tried: true}); !handed.isDone() {
		return handed
	}
	return taken
}

// waitsForMember reports whether a wait is one that another member might not have.
func waitsForMember(taken result, f facts) bool {
	if f.recorded && f.hasOperator {
		// A suspended job waits for nothing until it is resumed.
		isStuck := taken.err != nil && !taken.isRefusal() && !slices.Contains(hostReasons, taken.reason)
		return !f.host.suspended && (isStuck || taken.reason == fault.SuspendedOnRemote)
	}
	return f.recorded || !taken.isDone() && !slices.Contains(hostReasons, taken.reason)
}

// passOnRefusal fails a workload only if it is the last member's refusal.
func (r *reconcile[T]) passOnRefusal(p pool.Pool, w pool.Workload, refusal *fault.Fault) result {
	if p.OthersRefuse(r.Config.NodeName, w) {
		return resultOf(p.Refusal(r.Config.NodeName, w, refusal))
	}
	declined := r.declineFor(refusal)
	// What the config refuses is found again without a claim, so a change of the config lifts that.
	declined.Refused, declined.Final = true, !r.obstacle.isRefusal()
	r.record = r.record.WithDecline(r.Config.NodeName, declined)
	if handed := r.handBack(marks.HandBack{Why: refusal.Message}); !handed.isDone() {
		return handed
	}
	return resultOf(refusal).neverRefusal()
}

// handBack gives up a claim for which nothing is on record, or else records the intent to. It is done only if it does neither.
func (r *reconcile[T]) handBack(intent marks.HandBack) result {
	intent.Why = fault.Clip(intent.Why, maxDecline)
	if !r.facts.recorded {
		if !r.knowsOfNoCopy() {
			return done
		}
		r.record.HandBack = intent
		return r.release()
	}
	// A create that is still on its way would find the name free.
	if held := nameHeldFor(r.copy, true, r.Remote.Now()); held > 0 {
		r.recheckAfter(held)
		return done
	}
	return r.recordHandBack(intent, fault.HandedBack)
}

// recordHandBack looks again soon only if the write succeeded, so that a host which fails gets the backoff.
func (r *reconcile[T]) recordHandBack(intent marks.HandBack, waits fault.Reason) result {
	record := r.record
	record.HandBack = intent
	if written := r.writeRecord(r.ctx, record); !written.isDone() {
		return written
	}
	return r.waitUpTo(soon, waits)
}

// knowsOfNoCopy guards against a record that was set back while no farnode looked: this term has made the claim, or sees the remote.
func (r *reconcile[T]) knowsOfNoCopy() bool {
	seesRemote := r.Health.Problem() == nil && r.copies.State(r.copyNamespace()).Synced() && !r.formerIsPending()
	return seesRemote || !r.memory.get(r.host.GetUID()).firstSeen.IsZero()
}

// keepClaim takes the intent back, since the copy was given a node, or has ended, before it could be deleted.
func (r *reconcile[T]) keepClaim() result {
	return r.recordHandBack(marks.HandBack{}, fault.CopyChanged)
}

// release gives up the claim. Its caller has the proof.
func (r *reconcile[T]) release() result {
	// The cache keeps too little of the managed fields.
	live, err := r.hostAPI.Live(r.ctx, r.key.Namespace, r.key.Name)
	if err != nil {
		return resultOf(err)
	}
	if isNil(live) || !sameRecord(live, r.host) || r.record.Intent {
		return r.waitUpTo(soon, fault.CacheBehind)
	}
	intent, released := r.record.HandBack, r.releasedRecord()
	patch, err := marks.ReleasePatch(live, released)
	if err != nil {
		return resultOf(err)
	}
	if written := r.patchRecord(r.ctx, released, types.JSONPatchType, patch); !written.isDone() {
		return written
	}
	var none T
	r.copy = none
	r.Events.EndLasting(r.host)
	r.Metrics.HandBacks.WithLabelValues(r.kind.name).Inc()
	r.Events.Note(r.host, fault.HandedBack, fmt.Sprintf("%s hands it back%s, with nothing of it running: %s",
		r.Config.NodeName, attemptSuffix(released.Epoch-1), intent.Why))
	return r.waitUpTo(soon, fault.HandedBack)
}

func (r *reconcile[T]) releasedRecord() marks.Record {
	var copied types.UID
	if r.hasCopy() {
		copied = r.copy.GetUID()
	}
	released := r.signed(r.record).Released(copied)
	if !r.record.HandBack.Tried {
		return released
	}
	node, w := r.Config.NodeName, r.placed()
	tried := marks.Decline{Tries: released.Declines[node].Tries + 1, Epoch: released.Epoch, Free: r.Waitlist.Self(w.Namespace).FreeWithout(w)}
	return released.WithDecline(node, tried)
}

// deleteIdleCopy succeeds only for the very version that showed no node, or a suspension. That is the proof.
func (r *reconcile[T]) deleteIdleCopy() result {
	err := r.remoteAPI.DeleteUnchanged(r.ctx, r.copy)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return r.waitUpTo(time.Second, fault.CopyChanged)
	}
	return r.remoteResult(err, "deleting", r.copy.GetNamespace()).neverRefusal()
}
