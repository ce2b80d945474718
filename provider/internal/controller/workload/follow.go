package workload

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// sync sends the host's changes even if the status cannot be mirrored, and the other way round.
func (r *reconcile[T]) sync() result {
	r.warnOfStaleReferences()
	_ = r.readAliases() // A copy that runs does not wait for the network.
	r.warnOfLateAliases()
	r.warnOfLateAccount()
	r.followOwnServices()
	// This comes last, as it judges the labels that send has just changed.
	defer r.warnOfPolicies()
	return worst(r.warnIfHeld(), r.restoreSent(), r.expectRemains(), r.sendAndMirror(), r.keepSuspended(), r.followCopy())
}

func (r *reconcile[T]) warnOfStaleReferences() {
	for _, reason := range r.References.Stale(r.host.GetUID()) {
		r.Events.Warn(r.host, "StaleReference", reason)
	}
}

// sendAndMirror sends first, so that a pod's status can say which changes are held. It mirrors the copy that the facts
// were read from: the answer to a patch may show an end that has yet to be told from a deletion.
func (r *reconcile[T]) sendAndMirror() result {
	judged := r.copy
	sent := r.send()
	written := r.copy
	r.copy = judged
	mirrored := r.mirror()
	r.copy = written
	return worst(mirrored, sent)
}

// send stops at the end. From then on, followEnded decides what a job's copy may still get.
func (r *reconcile[T]) send() result {
	if r.facts.copy.ended() {
		return done
	}
	return r.settleChanges(r.kind.sender.Send(r.ctx, r.adaptingRules(), r))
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
	return r.replaceCopy(edited)
}

func (r *reconcile[T]) replaceCopy(edited T) result {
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
