package workload

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// accept takes nothing unbound that this node cannot send at once, so that another node of the pool can.
func (r *reconcile[T]) accept() result {
	// The cache keeps such a pod for a moment after this node has handed it back.
	isAnothers := r.facts.host.boundElsewhere && r.facts.host.claimedBy == ""
	if r.facts.turnedOff || isAnothers {
		return waitFor(fault.NotSelected)
	}
	p, known := r.poolOf()
	if !known.isDone() {
		return known
	}
	if r.facts.host.unbound && p == nil && r.facts.host.claimedBy == "" {
		// The binder takes it.
		return waitFor(fault.NotSelected)
	}
	ours, judged := r.kind.intake.Judge(r.ctx, r.Policy, r.host)
	if wait, isChild := errors.AsType[childWait](judged.err); isChild {
		return r.awaitParent(wait)
	}
	if judged.reason == fault.NotSelected && r.facts.host.claimedBy != "" {
		judged = resultOf(fault.Wait(fault.NotForwarded,
			"node %q had taken it before it was changed to select another, and no other node may now; make the job again", r.Config.NodeName))
	}
	mayTake, mayPassOn := ours && judged.isDone(), !ours && judged.isRefusal()
	if (mayTake || mayPassOn) && r.facts.host.claimedBy == "" {
		r.turn.pool = p
	}
	// The admission policies hold the operator back even from a job that this node refuses and leaves to its pool.
	if wanted := ours || judged.isRefusal(); wanted {
		if taken := r.takeFromOperator(ours); !taken.isDone() {
			ours, judged = false, taken
		}
	} else {
		r.setUnguarded(r.host.GetUID(), true)
	}
	r.accepted = ours
	if judged.isDone() && !r.facts.host.bound {
		judged = r.awaitNode()
		ours = judged.isDone()
	}
	if judged.isDone() && r.facts.host.unscheduled {
		judged = r.awaitUncordon()
	}
	r.notOurs = !ours
	return judged
}

func (r *reconcile[T]) awaitUncordon() result {
	if r.Node.Cordon() == nil {
		return r.waitUpTo(soon, fault.NodeStarting)
	}
	return resultOf(r.Node.CheckCordon())
}

// awaitPlugin is for a job that this node has claimed. Only a pool can take it on.
func (r *reconcile[T]) awaitPlugin() result {
	return resultOf(fault.Wait(fault.NotForwarded, "node %q has taken it, but its plugin %s has been turned off since; turn that on, or make the job again",
		r.Config.NodeName, r.kind.definition.Plugin))
}

func (r *reconcile[T]) awaitNode() result {
	if !r.Node.Registered() {
		return r.waitUpTo(soon, fault.NodeStarting)
	}
	if err := r.Node.CheckSchedulable(r.kind.placer.Tolerations(r.host)); err != nil {
		return resultOf(err)
	}
	return r.watchState(r.remoteNamespace())
}

// translateHost sets r.translated.
func (r *reconcile[T]) translateHost() error { return r.translateWith(nil) }

// translateWith is translateHost, but may guess at the host's service accounts if it is given somewhere to note that.
func (r *reconcile[T]) translateWith(g guesses) error {
	accounts := freshness{r.memory.get(r.host.GetUID()).firstSeen, g}
	translated, addresses, err := r.kind.intake.Translate(r.ctx, r.adaptingRules(), r.host, accounts)
	r.translated, r.addresses = r.forExistingCopy(translated), addresses
	r.warnOfHostServices(addresses)
	return err
}

// translate works out the copy. What stands in its way is reported by prepare, since only the node
// that has claimed a workload may fail it.
func (r *reconcile[T]) translate() result {
	if !r.Services.IsReady(r.workload()) {
		return waitFor(fault.CacheBehind)
	}
	if !r.hasCopy() && !r.Node.IsRead() {
		// It may list the namespace as deleted.
		return r.waitUpTo(soon, fault.NodeStarting)
	}
	networkErr := r.readAliases()
	if r.facts.hasOperator && r.facts.isNew() && !r.facts.claimed {
		// Its accounts are then read while the claim is written.
		r.guesses = guesses{}
	}
	err := r.translateWith(r.guesses)
	if r.translated.UsesHostAPI {
		networkErr = cmp.Or(networkErr, r.wayToAPI.Problem)
	}
	if err == nil && r.facts.claimed {
		// An object with a record has skipped accept.
		err = r.Policy.Admits(r.ctx, r.key.Namespace)
	}
	if err == nil && !r.hasCopy() {
		err = r.Node.Namespaces().Check(r.remoteNamespace())
	}
	if err == nil {
		var known bool
		if known, err = r.checkVolumes(); !known {
			return r.waitUpTo(time.Second, fault.CacheBehind)
		}
	}
	if err == nil && networkErr != nil && !r.hasCopy() {
		// Only a workload that will be sent may have anything made for it on the remote.
		r.Network.Request(r.key.Namespace)
		err = networkErr
	}
	if err == nil && !r.hasCopy() {
		err = r.Services.Check(r.workload())
	}
	r.obstacle = resultOf(err)
	if claimRestsOnIt := err != nil || !r.sendsNothingAhead(); claimRestsOnIt {
		if confirmed := r.confirmGuesses(); !confirmed.isDone() {
			return confirmed
		}
	}
	if waitsUnclaimed(r.facts, r.obstacle) {
		return r.obstacle
	}
	return done
}

// waitsUnclaimed reports whether an obstacle that may pass leaves the workload to the other nodes of its pool.
func waitsUnclaimed(f facts, obstacle result) bool {
	mayPass := !obstacle.isDone() && !obstacle.isRefusal()
	return mayPass && f.copy == nil && !f.claimed
}

// prepare makes the anchor, awaits the twins of NetworkPolicies, and reads the Secrets and ConfigMaps that the copy needs.
// Only then does it copy the workload's Services.
func (r *reconcile[T]) prepare() result {
	if !r.obstacle.isDone() {
		return r.obstacle
	}
	if confirmed := r.confirmGuesses(); !confirmed.isDone() {
		return confirmed
	}
	var err error
	if r.anchor, err = r.Anchors.Ensure(r.ctx, r.remoteNamespace(), r.remoteAPI.Resource()); err != nil {
		return resultOf(err).neverRefusal()
	}
	if asked := r.askRuntime(); !asked.isDone() {
		return asked
	}
	if isolated := r.awaitPolicies(); !isolated.isDone() {
		return isolated
	}
	r.references, err = r.References.Read(r.ctx, r.holder(r.host, r.remoteNamespace()), r.translated.Needs)
	if err == nil && !r.hasCopy() {
		err = r.addOwnServices()
	}
	return resultOf(err)
}

// recordToForward adds what the host object says to its record, which is new if the object has no claim or has lost it.
func (r *reconcile[T]) recordToForward() marks.Record {
	record := r.record.With(translate.References(r.translated.Needs)...)
	if !r.facts.claimed {
		record.Selected = r.kind.placer.IsSelected(r.host)
	}
	return record
}

func (r *reconcile[T]) recordNewCopy() result {
	r.catchUp()
	var recorded result
	if r.mayPostponeRecord() {
		recorded = r.postponeRecord(r.withCopy(r.recordToForward()))
	} else {
		recorded = r.recordCopy(r.recordToForward())
	}
	if recorded.isDone() {
		r.Note(r.translated.Notes)
	}
	return recorded
}

func (r *reconcile[T]) Note(notes []string) {
	if len(notes) > 0 {
		r.Events.Note(r.host, "Translated", strings.Join(notes, "; "))
	}
}

// catchUp takes the cache's host object if this reconcile would have decided the same for it. The host's
// scheduler writes to most pods while their copy is being made, which would fail the compare-and-swap.
func (r *reconcile[T]) catchUp() {
	now := r.hosts.Get(r.key)
	if !isNil(now) && now != r.host && decidesTheSame(r.kind.reader, r.host, now) {
		r.host = now
	}
}

func decidesTheSame[T cluster.Object](kind reader[T], was, now T) bool {
	before, after := kind.ReadHost(was), kind.ReadHost(now)
	sameSpec := now.GetGeneration() == was.GetGeneration() && !after.deleting
	sameProgress := after.outcome == before.outcome && after.ranOn == before.ranOn && after.unbound == before.unbound
	return sameRecord(was, now) && sameSpec && sameProgress
}

// adopt records a copy that runs already, whatever the config would say of it now.
func (r *reconcile[T]) adopt() result {
	// A translation that fails only leaves the record without more references.
	_ = r.translateHost()
	return r.recordCopy(r.recordToForward())
}

// refuseUnlessRunning keeps a refusal from ending a workload whose copy an earlier attempt made and the cache has yet to show.
func (r *reconcile[T]) refuseUnlessRunning(refusal result) result {
	if read := r.readCopyLive(); !read.isDone() {
		return read
	}
	if r.facts.isFreeToRun() {
		return r.recordCopy(r.record)
	}
	return refusal
}

func (r *reconcile[T]) noteStart() result {
	r.noteProgress()
	r.statuses.noteStart()
	r.queue.NoteStart()
	var seen time.Time
	r.memory.update(r.host.GetUID(), func(s *objectState) {
		s.startedVersion, s.startedAt = r.copy.GetResourceVersion(), time.Now()
		seen = s.firstSeen
		s.firstSeen, s.waitingSince = time.Time{}, time.Time{}
	})
	if !seen.IsZero() {
		r.Metrics.Forward.WithLabelValues(r.kind.name).Observe(time.Since(seen).Seconds())
	}
	r.log.WithFields(r.logFields()).Info("forwarded")
	return done
}

// adaptingRules are the rules with the rewrites, overlays and plugins, and the ways to the host's Services and API.
func (r *reconcile[T]) adaptingRules() translate.Rules {
	rules := r.Rules().In(r.remoteNamespace())
	rules.Adapt, rules.HostAliases, rules.HostAPI = r.Adapter().Copy(r.ctx), r.aliases, r.wayToAPI
	rules.OwnServices, rules.Outline = r.ownServices, r.knownOutline()
	if r.Volumes != nil {
		rules.TwinName, rules.HasTwin, rules.IsOwnClass = r.twinName, r.hasTwin, r.isOwnClass
	}
	return rules
}
