package workload

import (
	"fmt"
	"slices"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// sweep discards the copies that no host object wants, once the host itself has said so.
func (r *reconcile[T]) sweep(strays []T) result {
	strays = slices.DeleteFunc(strays, func(copied T) bool {
		deletion := deletionOf(copied, r.Remote.Clock())
		r.recheckAfter(deletion.recheck)
		isLetGo := !deletion.needsDelete() && !slices.Contains(copied.GetFinalizers(), marks.Finalizer)
		mayLoseGrace := r.lostHostByForce(copied) && !deletion.hasNoGrace()
		return isLetGo && !mayLoseGrace
	})
	if len(strays) == 0 {
		return done
	}
	if r.Health.Problem() != nil {
		return waitFor(fault.RemoteUnreachable)
	}
	live, err := r.hostAPI.Live(r.ctx, r.key.Namespace, r.key.Name)
	if err != nil {
		return resultOf(fmt.Errorf("reading the source of a copy on the host: %w", err))
	}
	for _, copied := range strays {
		if !isNil(live) && r.mayBeCopyOf(live, marks.RecordOf(live), copied) {
			r.awaitUnseenHost(live)
			continue
		}
		stray := &reconcile[T]{controller: r.controller, ctx: r.ctx, key: r.key, copy: copied}
		if discarded := stray.takeAll(straySteps(r.kind.reader.ReadCopy(copied), r.lostHostByForce(copied))); !discarded.isDone() {
			return discarded
		}
	}
	return done
}

// awaitUnseenHost is for a host object that wants a copy, although the cache does not say so. No watch may ever show it.
func (r *reconcile[T]) awaitUnseenHost(live T) {
	if !isNil(r.host) {
		return
	}
	r.recheckAfter(unwatchedInterval)
	if marks.Holder(live) == r.Config.NodeName {
		r.findClaimed(r.key)
	}
}

// noteHowItWent is for a host object that has just gone. It notes nothing if the cache shows no copy. One that it has yet to show
// is then judged by its marks, as after a restart.
func (c *controller[T]) noteHowItWent(host T) {
	if c.kind.gate != nil && c.copies.Count(cluster.Key(host).String()) > 0 {
		last := c.kind.reader.ReadHost(host)
		c.memory.wentByForce.Add(host.GetUID(), last.bound && !last.ended())
	}
}

// lostHostByForce reports whether a stray is the copy of a pod that was deleted by force. Nothing else removes a pod
// that has not ended without waiting for its node. One that has no node goes at once, and an unseen pod may have had none yet.
func (r *reconcile[T]) lostHostByForce(stray T) bool {
	source, _ := r.Rules().Owner.Identify(stray, r.kind.name)
	if hostExists := !isNil(r.host) && r.host.GetUID() == source.UID; hostExists || r.kind.gate == nil {
		return false
	}
	if byForce, seen := r.memory.wentByForce.Get(source.UID); seen {
		return byForce.(bool)
	}
	return stray.GetAnnotations()[marks.BoundLateAnnotation] == ""
}

// straySteps give a copy the grace period that its host pod would have had on a real node.
func straySteps(copied copyFacts, byForce bool) []step {
	if copied.gated && !copied.deleting {
		// If this leader is frozen now, the next may claim the pod again, and let this very copy run.
		return []step{stepDeleteIdleCopy, stepRemoveFinalizer}
	}
	if byForce && !copied.hasNoGrace() {
		return []step{stepKillCopy, stepRemoveFinalizer}
	}
	return discardSteps(copied)
}
