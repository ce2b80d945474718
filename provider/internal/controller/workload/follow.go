package workload

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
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
	r.warnOfLateAccount()
	r.followOwnServices()
	// This comes last, as it judges the labels that send has just changed.
	defer r.warnOfPolicies()
	return worst(r.warnIfHeld(), r.restoreSent(), r.mirror(), r.send(), r.followCopy())
}

// send stops at the end, since any write to the spec can make an operator run the job again.
func (r *reconcile[T]) send() result {
	if r.facts.copy.ended() {
		return done
	}
	return r.kind.sender.Send(r.ctx, r.adaptingRules(), r)
}

func (r *reconcile[T]) Current() (host, copied T) { return r.host, r.copy }

// AddReferences puts more references on record and on the remote, for a change to a running workload.
func (r *reconcile[T]) AddReferences(needs []translate.Need) result {
	batch, err := r.References.Read(r.ctx, r.holder(r.host, r.remoteNamespace()), needs)
	if err != nil {
		return resultOf(err)
	}
	if written := r.writeRecord(r.ctx, r.record.With(translate.References(needs)...)); !written.isDone() {
		return written
	}
	return resultOf(r.References.Send(r.ctx, batch))
}

// Once sends a change unless it has been refused before. A refusal ends only the change, not the workload.
func (r *reconcile[T]) Once(change string, send func() result) result {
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

func (r *reconcile[T]) Patch(patches ...translate.PodPatch) result {
	for _, patch := range patches {
		patched, err := r.remoteAPI.Patch(r.ctx, r.copy, types.StrategicMergePatchType, patch.Data, patch.Subresources...)
		if apierrors.IsNotFound(err) && len(patch.Subresources) == 0 {
			return r.waitUpTo(soon, fault.CopyChanged)
		}
		resource := strings.Join(append([]string{r.remoteAPI.Resource()}, patch.Subresources...), "/")
		if cluster.IsNotServed(err, r.copy.GetName()) {
			return r.remoteLacks("has no %s; upgrade the remote, or make the pod again", resource)
		}
		if err != nil {
			return resultOf(r.Remote.Fault(err, "patching", resource, r.copy.GetNamespace()))
		}
		r.copy = r.copies.Observe(patched)
		r.keepSent(patch.Sent)
	}
	return done
}

func (r *reconcile[T]) Update(edited T) result {
	if held := r.admitEdit(edited); !held.isDone() {
		return held
	}
	if provided := r.addVolumes(edited); !provided.isDone() {
		return provided
	}
	updated, err := r.remoteAPI.Update(r.ctx, edited)
	if apierrors.IsConflict(err) {
		return resultOf(err)
	}
	if err == nil {
		r.copy = r.copies.Observe(updated)
		r.keepSent(sentOn(edited))
	}
	return r.remoteResult(err, "updating", edited.GetNamespace())
}
