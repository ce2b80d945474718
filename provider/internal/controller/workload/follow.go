package workload

import (
	"cmp"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// sync sends the host's changes even if the status cannot be mirrored, and the other way round.
func (r *reconcile[T]) sync() result {
	for _, reason := range r.References.Stale(r.host.GetUID()) {
		r.Events.Warn(r.host, "StaleReference", reason)
	}
	_ = r.readAliases() // A copy that runs does not wait for the network.
	r.warnOfLateAliases()
	return worst(r.kind.follower.Mirror(r), r.kind.follower.Send(r))
}

// addReferences puts more references on record and on the remote, for a change to a running workload.
func (r *reconcile[T]) addReferences(needs []translate.Need) result {
	if written := r.writeRecord(r.ctx, r.record.With(translate.References(needs)...)); !written.isDone() {
		return written
	}
	return r.ensureReferences(needs)
}

// sendOnce sends a change unless it has been refused before. A refusal ends only the change, not the workload.
func (r *reconcile[T]) sendOnce(change string, send func() result) result {
	uid, digest := r.host.GetUID(), marks.Digest(16, change)
	if r.memory.get(uid).refusedChanges.Has(digest) {
		return done
	}
	sent := send()
	if !sent.isRefusal() {
		return sent
	}
	r.memory.update(uid, func(s *objectState) { s.refusedChanges = s.refusedChanges.Clone().Insert(digest) })
	r.Events.Warn(r.host, "ChangeRefused", "a change did not reach the copy: "+sent.err.Error())
	return done
}

// statusCodec converts between a kind's objects and the JSON that plugins see.
type statusCodec[T cluster.Object] struct {
	toJSON     func(T) (map[string]any, error)
	withStatus func(copied T, status map[string]any) (T, error)
}

// copyThroughPlugins returns the copy with the status that the plugins make of its own. It is nil if there is nothing to mirror.
func (r *reconcile[T]) copyThroughPlugins(codec statusCodec[T]) (T, error) {
	var none T
	adapter := r.Adapter()
	if len(adapter.Plugins) == 0 {
		return r.copy, nil
	}
	host, hostErr := codec.toJSON(r.host)
	copied, copyErr := codec.toJSON(r.copy)
	if err := cmp.Or(hostErr, copyErr); err != nil {
		return none, err
	}
	status, _ := copied["status"].(map[string]any)
	status, err := adapter.Status(r.ctx, host, status, func(status map[string]any) (bool, error) {
		changed, err := codec.withStatus(r.copy, status)
		return err == nil && r.kind.reader.ReadCopy(changed).ended(), err
	})
	if err != nil && r.facts.host.deleting {
		// A broken plugin must not hold up a deletion, nor lose the result of what is deleted.
		return r.copy, nil
	}
	if err != nil {
		return none, err
	}
	changed, err := codec.withStatus(r.copy, status)
	if err != nil {
		return none, err
	}
	if r.facts.host.ended() && r.facts.host.outcome != r.kind.reader.ReadCopy(changed).outcome {
		// An end that the host has is never replaced by another.
		return none, nil
	}
	return changed, nil
}
