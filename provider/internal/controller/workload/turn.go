package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// The steps here have a workload wait for room, and keep the waitlist's count of what the node's work takes.

// lineRecheck renews the event of a long wait in line. The waitlist ends the wait itself.
const lineRecheck = 5 * time.Minute

// turn is what one reconcile knows of a workload's place in line.
type turn struct {
	// pool is set if the workload has no claim, and its members agree on who takes it.
	pool *pool.Pool
	// asked says that it is in line, and answer where it stands.
	asked  bool
	answer waitlist.Answer
	// recordsAtOnce says that a pod's gated copy is ready, so that one write does for both the claim and the record.
	recordsAtOnce bool
	// speaks says that its status is this node's to write, although it has no claim.
	speaks bool
	// isPaced says that its wait is ended by the waitlist or a timer, and needs no backoff.
	isPaced bool
}

// placed describes the host object for the waitlist.
func (r *reconcile[T]) placed() pool.Workload {
	w := r.kind.placer.Describe(r.host)
	w.Seen, w.Declines = r.memory.get(w.UID).firstSeen, r.record.Declines
	return w
}

// poolOf returns the pool whose members agree on where the workload goes, or nil.
func (r *reconcile[T]) poolOf() (*pool.Pool, result) {
	if r.Config.Pool == "" || r.facts.host.bound {
		return nil, done
	}
	p, known := r.Waitlist.Pool()
	switch {
	case !known:
		return nil, r.waitUpTo(time.Second, fault.NodeStarting)
	case !r.kind.placer.IsPooled(p, r.host):
		return nil, done
	default:
		return &p, done
	}
}

// charge has the host's quotas count a job. It comes before the wait for room, as a pod's admission comes before its scheduling.
func (r *reconcile[T]) charge() result {
	job, isJob := any(r.host).(object)
	if !isJob || !r.obstacle.isDone() {
		return done
	}
	charged := resultOf(r.HostQuota.Charge(r.ctx, r.kind.definition, job))
	if charged.reason == fault.CacheBehind {
		return waitFor(fault.CacheBehind)
	}
	return charged
}

// awaitTurn waits until this node has room for a new workload, and is the best of its pool that has.
func (r *reconcile[T]) awaitTurn() result {
	claimTookRoom := r.facts.claimed && !r.facts.host.bound && !r.record.NeedsRoom()
	if !r.hasCopy() && r.obstacle.isDone() {
		if larger := r.awaitLargerQuota(); !larger.isDone() {
			return larger
		}
	}
	if r.hasCopy() || claimTookRoom {
		r.turn.answer = r.Waitlist.GrantOf(r.host.GetUID())
		return done
	}
	if p := r.turn.pool; p != nil {
		if fit := r.checkFit(*p); !fit.isDone() {
			return fit
		}
	}
	if !r.obstacle.isDone() && r.facts.host.longLived && !r.facts.claimed {
		// A claim would hold room and quota for as long as nobody mends it.
		return r.obstacle
	}
	if !r.obstacle.isDone() {
		// It is claimed only to be failed.
		return done
	}
	return r.ask(r.turn.pool != nil)
}

// checkFit says why this member cannot run a workload. It lets a refusal through if that is the whole pool's.
func (r *reconcile[T]) checkFit(p pool.Pool) result {
	w := r.placed()
	isLast := p.OthersRefuse(r.Config.NodeName, w)
	switch own := w.Declines[r.Config.NodeName]; {
	case r.obstacle.isRefusal() && isLast && !r.facts.host.outlastsRefusal():
		return done
	case !r.obstacle.isDone():
		return r.obstacle
	case own.Final && !isLast:
		return resultOf(&fault.Fault{Reason: fault.Reason(own.Reason), Message: own.Why, Terminal: true})
	}
	if lack := r.misfit(p, w); lack != "" {
		return resultOf(fault.Wait(fault.NoMember, "it %s", lack))
	}
	return done
}

// misfit goes by the selectors of the translated copy, since the config may rewrite or replace them.
func (r *reconcile[T]) misfit(p pool.Pool, w pool.Workload) string {
	w.Specs = r.kind.placer.Selectors(r.translated.Object)
	return p.Misfit(r.Waitlist.Self(w.Namespace), w)
}

func (r *reconcile[T]) ask(pooled bool) result {
	if r.facts.hasOperator && !r.Waitlist.KnowsPriorities() {
		return r.waitUpTo(soon, fault.NodeStarting)
	}
	key, queue, memory := r.key, r.queue, r.memory
	r.turn.asked = true
	r.turn.answer = r.Waitlist.Ask(waitlist.Request{
		Request: pool.Request{Workload: r.placed(), Pooled: pooled, Overflows: r.facts.host.bound},
		Wake: func() {
			memory.endPause(key)
			queue.Add(key)
		},
	})
	switch answer := r.turn.answer; {
	case answer.Go:
		return done
	case answer.IsShort():
		r.recheckAfter(lineRecheck)
		r.turn.isPaced = true
		return resultOf(r.explain(answer.Shortage))
	default:
		return waitFor(fault.AnothersTurn)
	}
}

// explain also says how a quota can be full while little runs.
func (r *reconcile[T]) explain(short pool.Shortage) *fault.Fault {
	why := short.Fault(r.Config.NodeName)
	couldFit := short.IsOfQuotaOnPods() && short.Needed <= short.Total
	if couldFit && slices.ContainsFunc(r.Node.Quotas(r.remoteNamespace()), placement.CountsEndedPods) {
		why.Message += ". It counts ended pods too: a finished copy gives way once its log is kept, and a finished job's pods when the job is deleted"
	}
	return why
}

// leaveLine takes out of the line a workload that has not asked for its turn, since something else stands in its way.
func (r *reconcile[T]) leaveLine(taken result) {
	uid, f := r.host.GetUID(), r.facts
	isTheBinders := f.host.unbound && !f.claimed && r.turn.pool == nil
	mayKeepRoom := f.claimed || f.host.bound || f.isCreatedAhead()
	switch {
	case isTheBinders, taken.reason == fault.CacheBehind:
	case taken.isRefusal() && !f.recorded:
		// A Deployment's pod is tried for as long as it exists, and must hold no room meanwhile.
		r.Waitlist.Drop(uid)
	case taken.isOversized() && f.hasGate && f.copy == nil:
		r.memory.update(uid, func(s *objectState) { s.isOversized = true })
		r.Waitlist.Drop(uid)
	case r.turn.asked && (mayKeepRoom || !r.turn.answer.Go):
	case mayKeepRoom:
		r.Waitlist.Leave(uid)
	default:
		r.Waitlist.Drop(uid)
	}
}

// notePlacement tells of the claim on a pool's workload.
func (r *reconcile[T]) notePlacement() {
	if r.turn.pool == nil || !r.obstacle.isDone() {
		return
	}
	r.Metrics.Placements.WithLabelValues(r.kind.name).Inc()
	r.Events.Note(r.host, "Placed", fmt.Sprintf("%s of pool %q takes it%s: %s",
		r.Config.NodeName, r.Config.Pool, attemptSuffix(r.record.Epoch), cmp.Or(r.turn.answer.Because, "it has room")))
}

// attemptSuffix keeps the events of two attempts apart, which would otherwise count as one.
func attemptSuffix(epoch int) string {
	if epoch == 0 {
		return ""
	}
	return fmt.Sprintf(" (attempt %d)", epoch+1)
}

// account tells the waitlist what a host object takes. It is called from the watch, so that all is counted once the cache is filled.
func (c *controller[T]) account(host T, record marks.Record, handedBack bool) {
	uid, f := host.GetUID(), c.kind.reader.ReadHost(host)
	switch holder := cmp.Or(record.Node, f.claimedBy); {
	case holder != "" && holder != c.Config.NodeName:
		c.Waitlist.TakenBy(uid, holder)
	case f.ended(), holder == "" && handedBack, holder != "" && f.suspended:
		c.Waitlist.Drop(uid)
	case holder != "" && !record.NeedsRoom() && !c.awaitsResume(host, record):
		c.Waitlist.Hold(c.kind.placer.Describe(host), record.HasCopy())
	}
}

// awaitsResume reports whether a job's copy is still suspended. It then asks for its turn like a new one.
func (c *controller[T]) awaitsResume(host T, record marks.Record) bool {
	if !c.kind.traits().hasOperator {
		return false
	}
	for _, copied := range c.copies.Indexed(marks.SourceOf(host).String()) {
		if job, isJob := any(copied).(object); isJob && copied.GetUID() == record.Copy.UID {
			return translate.IsSuspended(job)
		}
	}
	return false
}
