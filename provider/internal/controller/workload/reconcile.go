package workload

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sirupsen/logrus"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/references"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// reconcile is one look at one host object. Its host, record and copy follow the writes that it makes.
type reconcile[T cluster.Object] struct {
	*controller[T]
	ctx    context.Context // A reconcile lasts for one call.
	key    types.NamespacedName
	host   T
	record marks.Record
	copy   T
	facts  facts

	// translated is the copy to create, and obstacle says why there is none. stepTranslate sets both.
	translated translate.Copy[T]
	obstacle   result
	// aliases are those that a new pod would get. stepTranslate and stepSync set them.
	aliases []translate.HostAlias
	// wayToAPI is set with them.
	wayToAPI translate.HostAPI
	// stepPrepare and stepSync set ownServices. addresses are the names in translated that may be those of Services.
	ownServices []translate.OwnService
	addresses   []translate.Address
	// outline is what the remote has told of a job's runtime. stepPrepare sets it.
	outline *kinds.Outline
	// namedClaims are the PersistentVolumeClaims for which a translation has asked the name of a twin.
	namedClaims []translate.ClaimUse
	// guessedVolumes says that a translation has asked about the host's claims or classes while those were not known.
	guessedVolumes bool
	// anchor is to control the copy, and references are to be sent for it. stepPrepare sets both.
	anchor     metav1.OwnerReference
	references references.Batch
	// guesses are the service accounts that translated has from earlier reads.
	guesses guesses
	attempt attempt
	turn    turn
	sending sending
	// madeCopy says that copy is the remote's whole answer to a create of translated.
	madeCopy bool
	// recalled says that the copy has gone, and that copy is the last that was seen of it.
	recalled bool
	// startIsForged says that the host pod's start time did not come from its copy.
	startIsForged bool
	// notOurs says that the host object is not this node's, or not yet, so that this node must not fail it.
	notOurs bool
	// accepted says that this node answers for a workload with no claim, and inSetUp that one with room waits for what it needs.
	accepted, inSetUp bool
	// copyChanged is when the copy changed, if that is yet to be mirrored.
	copyChanged time.Time
}

func (c *controller[T]) reconcile(ctx context.Context, key types.NamespacedName) result {
	if c.hosts.State(key.Namespace).Pending() {
		return waitFor(fault.CacheBehind)
	}
	r := &reconcile[T]{controller: c, ctx: ctx, key: key, copyChanged: c.memory.takeChange(key), host: c.hosts.Get(key)}
	if !isNil(r.host) {
		r.record = c.recordOf(r.host)
	}
	unmarked, read := r.readUnmarked()
	var strays []T
	r.copy, strays = pickCopy(append(unmarked, c.copies.Indexed(key.String())...), r.isOwn, r.isGated)
	swept := worst(r.sweep(strays), read)
	if isNil(r.host) {
		c.memory.clearWait(key)
		return swept
	}
	advanced := r.withBackoff(func() result { return r.report(r.outlastOutage(r.keepClock(r.place(r.advanceInNamespace())))) })
	r.dropUnneededState()
	if advanced.err != nil && !r.copyChanged.IsZero() {
		c.memory.copyChanged(key, r.copyChanged)
	}
	return worst(advanced, swept)
}

// advance takes the workload as far as it can go now.
func (r *reconcile[T]) advance() result {
	r.readFacts()
	expired := r.expire()
	if expired.reason == fault.CacheBehind {
		return expired
	}
	if putOff := r.putOffChores(); !putOff.isDone() {
		return worst(putOff, expired)
	}
	// A job that the host will not let go of must still let go of its copy and its Secrets.
	return worst(r.takeSteps(), expired, r.recordIfDue())
}

func (r *reconcile[T]) takeSteps() result {
	if ready := r.takeAll(prerequisites(r.facts)); !ready.isDone() {
		return r.unlessOverdue(ready)
	}
	r.noteNamespace()
	taken := r.takeAll(inquiries(r.facts))
	if taken.isDone() {
		taken = r.takeAll(plan(r.facts))
	}
	if r.attempt.needsWithdrawal(taken) && !r.hasCopy() {
		if withdrawn := r.withdrawIntent(); !withdrawn.isDone() {
			return withdrawn
		}
	}
	if taken.isRefusal() && !r.hasCopy() {
		return r.refuseUnlessRunning(taken)
	}
	return taken
}

// place follows an attempt with what it means for a workload that is not tied to the node yet.
func (r *reconcile[T]) place(taken result) result {
	if runs := r.facts.host.bound || r.facts.copy != nil && !r.facts.copy.idle; runs && r.facts.recorded {
		return taken
	}
	r.readFacts()
	r.leaveLine(taken)
	switch {
	case taken.reason == fault.HandedBack:
	case canHandBack(r.facts):
		taken = r.reviewWait(taken)
	case r.turn.pool != nil && !r.facts.claimed && !r.noteFence(taken):
		taken = r.leaveToPool(taken)
	}
	if r.noteFence(taken) {
		return r.waitUpTo(time.Second, fault.NotSelected)
	}
	if r.facts.hasOperator && r.facts.host.suspended {
		r.memory.update(r.host.GetUID(), func(s *objectState) { s.waitingSince = time.Time{} })
	}
	return taken
}

func (r *reconcile[T]) takeAll(steps []step) result {
	for _, s := range steps {
		if taken := r.take(s); !taken.isDone() {
			return taken
		}
	}
	return done
}

func (r *reconcile[T]) take(s step) result {
	switch s {
	case stepStandIn:
		return r.standIn()
	case stepAccept:
		return r.accept()
	case stepRestoreRecord:
		return r.writeRecord(r.ctx, r.record)
	case stepAwaitRemote:
		return r.awaitRemote()
	case stepAwaitCache:
		return r.awaitCache()
	case stepReadCopyLive:
		return r.readCopyLive()
	case stepCheckAttempt:
		return r.checkAttempt()
	case stepCheckEnd:
		return r.checkEnd()
	case stepConfirmRollback:
		return r.confirmRollback()
	case stepWarnRolledBack:
		return r.warnRolledBack()
	case stepWarnRecovered:
		return r.warnRecovered()
	case stepAwaitPlugin:
		return r.awaitPlugin()
	case stepTranslate:
		return r.translate()
	case stepReviewClaim:
		return r.reviewClaim()
	case stepCharge:
		return r.charge()
	case stepAwaitTurn:
		return r.awaitTurn()
	case stepCreateAhead:
		return r.createAhead()
	case stepBind:
		return r.bind()
	case stepAwaitNoPods:
		return r.awaitNoPods()
	case stepDeleteIdleCopy:
		return r.deleteIdleCopy()
	case stepRelease:
		return r.release()
	case stepKeepClaim:
		return r.keepClaim()
	case stepClaim:
		return r.claim()
	case stepPrepare:
		return r.noteSetUp(r.noteRefusal(r.prepare()))
	case stepTryCreate:
		return r.noteRefusal(r.tryCreate())
	case stepLiftRefusal:
		return r.liftRefusal()
	case stepSendReferences:
		return r.sendReferences()
	case stepIntend:
		return r.intend()
	case stepCreate:
		return r.create()
	case stepRequireFields:
		return r.noteRefusal(r.requireFields())
	case stepRequireMarks:
		return r.requireMarks()
	case stepRecord:
		return r.recordNewCopy()
	case stepAdopt:
		return r.adopt()
	case stepUngate:
		return r.ungate()
	case stepNoteStart:
		return r.noteStart()
	case stepSync:
		return r.sync()
	case stepMirror:
		return r.mirror()
	case stepFollowEnded:
		return r.followEnded()
	case stepMirrorStopping:
		return r.mirrorStopping()
	case stepWarnStillRuns:
		return r.warnStillRuns()
	case stepRestoreMarks:
		return r.restoreMarks()
	case stepShowStopping:
		return r.showStopping()
	case stepAwaitPods:
		return r.awaitPods()
	case stepReportLoss:
		return r.reportLoss()
	case stepRemoveFinalizer:
		return r.removeFinalizer()
	case stepDeleteCopy:
		return r.deleteCopy(nil)
	case stepKillCopy:
		return r.deleteCopy(new(int64(0)))
	case stepStopCopy:
		return r.deleteCopy(r.facts.host.grace)
	case stepAwaitStop:
		return r.awaitStop()
	case stepFailUnstarted:
		return r.failUnstarted()
	case stepStopOverdue:
		return r.stopOverdue()
	case stepNoteForeground:
		return r.noteForeground()
	case stepEndForeground:
		return r.endForeground()
	case stepFailHostPod:
		return r.failHostPod()
	case stepDeleteHostPod:
		return hostResult("delete it from", r.hostAPI.Delete(r.ctx, r.host, new(int64(0))))
	default:
		return resultOf(fmt.Errorf("step %q has no action", s))
	}
}

// dropUnneededState undoes what this reconcile took hold of, if the object has gone or ended meanwhile.
func (r *reconcile[T]) dropUnneededState() {
	uid, now := r.host.GetUID(), r.hosts.Get(r.key)
	gone := isNil(now) || now.GetUID() != uid
	if gone {
		r.memory.forget(uid)
	}
	if gone || needsNothing(r.kind.reader.ReadHost(now), r.recordOf(now)) {
		r.References.DropHolds(uid)
		r.Waitlist.Drop(uid)
	} else if !r.record.MayRun() && !r.recordOf(now).MayRun() {
		r.References.Pause(uid)
	}
}

// soon is the delay for a wait that no watch is sure to end, and that is over almost at once.
const soon = 20 * time.Millisecond

// waitUpTo is a wait that ends after a delay at the latest.
func (r *reconcile[T]) waitUpTo(delay time.Duration, reason fault.Reason) result {
	r.recheckAfter(delay)
	return waitFor(reason)
}

// recheckAfter does nothing for a delay that has passed.
func (r *reconcile[T]) recheckAfter(delay time.Duration) {
	if delay > 0 {
		r.queue.AddAfter(r.key, delay)
	}
}

// remoteResult is resultOf for a request about the kind's own resource on the remote.
func (c *controller[T]) remoteResult(err error, verb, namespace string) result {
	if err == nil {
		return done
	}
	if lack := c.lackOfRuntime(err); lack != nil {
		return resultOf(lack)
	}
	return resultOf(c.Remote.Fault(err, verb, c.remoteAPI.Resource(), namespace))
}

// logFields name the copy even while its record is postponed.
func (r *reconcile[T]) logFields() logrus.Fields {
	fields := events.Fields(r.host)
	if r.record.HasCopy() {
		fields["copy"] = r.record.Copy.Namespace + "/" + r.record.Copy.Name
	}
	return fields
}

func (r *reconcile[T]) hasCopy() bool { return !isNil(r.copy) }

// remoteNamespace is where the copy is, or else where the config sends a new one.
func (r *reconcile[T]) remoteNamespace() string {
	if r.hasCopy() {
		return r.copy.GetNamespace()
	}
	return r.Rules().Namespace(r.key.Namespace)
}

// copyNamespace is where to look for the copy. A user may have written the record, so nothing is ever made there on its word.
func (r *reconcile[T]) copyNamespace() string {
	if r.hasCopy() || !r.record.MayRun() {
		return r.remoteNamespace()
	}
	return cmp.Or(r.record.RemoteNamespace(), r.remoteNamespace())
}

// noteNamespace has the node take up a namespace that it did not know to hold work, as when its Node was deleted.
func (r *reconcile[T]) noteNamespace() {
	if !r.hasCopy() {
		return
	}
	namespace := r.copy.GetNamespace()
	if !r.watchRemote(namespace) || r.Rules().NamespaceFor(r.key.Namespace, namespace) != namespace {
		r.FoundWorkIn(marks.NamespaceInUse{Name: namespace, Shared: namespace != r.key.Namespace, Resources: []string{r.remoteAPI.Resource()}})
	}
}

func isNil[T cluster.Object](object T) bool {
	var none T
	return object == none
}
