package workload

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// createGated needs no lease and no live read, since a copy that should not have been made never runs.
func (r *reconcile[T]) createGated() result {
	if waited := r.awaitPredecessor(r.copies.Indexed(r.key.String())...); !waited.isDone() {
		return waited
	}
	first := r.translated.Object
	first.SetOwnerReferences([]metav1.OwnerReference{r.anchor})
	r.markIfUnbound(first)
	if refused := r.refuseAgain(first); !refused.isDone() {
		return refused
	}
	for _, wanted := range r.kind.gate.UnderEachName(first, marks.SourceOf(r.host)) {
		created, err := r.createFilled(wanted)
		if err == nil {
			r.copy, r.madeCopy = created, true
			r.noteGate()
			return done
		}
		if !apierrors.IsAlreadyExists(err) {
			return r.remoteResult(err, "creating", wanted.GetNamespace())
		}
		holder, found := r.readNameHolder(r.ctx, wanted)
		if !found.isDone() {
			return found
		}
		if r.hasCopy() {
			return r.judgeFoundCopy()
		}
		if waited := r.awaitPredecessor(holder); !waited.isDone() {
			return waited
		}
	}
	return resultOf(fault.Wait(fault.NameTaken,
		"other pods hold both names that the copy could have in %q on remote %q", first.GetNamespace(), r.Remote.Name))
}

// judgeFoundCopy goes on with a copy that the cache did not show only if the steps would have been the same with it.
// One that is being deleted, say, must not go on record: it can never run, and the workload would be lost.
func (r *reconcile[T]) judgeFoundCopy() result {
	r.readFacts()
	if r.facts.copy.unmarked {
		r.memory.track(r.key, cluster.Key(r.copy))
	}
	if chooseStage(r.facts) == stageForward {
		return done
	}
	return worst(r.takeAll(plan(r.facts)), r.waitUpTo(soon, fault.CopyChanged))
}

// createFilled first asks the remote's admission whether it picks a user, if the copy needs one.
func (r *reconcile[T]) createFilled(wanted T) (T, error) {
	return r.sendFilled(wanted, r.asCreatorOf(wanted).Create)
}

// awaitPredecessor waits for the copy of an earlier host pod of this name. A StatefulSet relies on never having two at once.
func (r *reconcile[T]) awaitPredecessor(candidates ...T) result {
	for _, copied := range candidates {
		source, ours := r.sourceOf(copied)
		if !ours || source.NamespacedName != r.key || source.UID == r.host.GetUID() {
			continue
		}
		// One that is not being deleted soon will be, and frees the name.
		if read := r.kind.reader.ReadCopy(copied); !read.deleting || !read.stopped {
			return resultOf(fault.Wait(fault.NameTaken, "an earlier pod of this name is still stopping on remote %q", r.Remote.Name))
		}
	}
	return done
}

// tryCreate asks the remote whether it would take a custom resource, before a Secret is sent or an intent is written for it.
func (r *reconcile[T]) tryCreate() result {
	if r.attempt.intended {
		return done
	}
	if err := r.remoteAPI.TryCreate(r.ctx, r.translated.Object); err != nil {
		return r.createFailed(r.ctx, err)
	}
	return r.awaitChildNames()
}

// createFailed says why a custom resource has no copy. It is done if the name is taken by the copy of an earlier attempt.
func (r *reconcile[T]) createFailed(ctx context.Context, err error) result {
	wanted := r.translated.Object
	if !apierrors.IsAlreadyExists(err) {
		return r.remoteResult(err, "creating", wanted.GetNamespace())
	}
	if _, found := r.readNameHolder(ctx, wanted); !found.isDone() || r.hasCopy() {
		return found
	}
	return resultOf(fault.Wait(fault.NameTaken, "another %s is named %q in %q on remote %q; this one goes when that has gone",
		r.kind.name, wanted.GetName(), wanted.GetNamespace(), r.Remote.Name))
}

// asCreatorOf returns the API for the writes that show a copy to be this host object's.
func (r *reconcile[T]) asCreatorOf(copied T) cluster.RemoteAPI[T] {
	return r.remoteAPI.As(r.Rules().Owner.Creator(copied.GetName(), marks.SourceOf(r.host)))
}

// readNameHolder returns whatever has a name on the remote, after a create was told that it exists.
// If an earlier attempt made it, it becomes r.copy.
func (r *reconcile[T]) readNameHolder(ctx context.Context, wanted T) (T, result) {
	holder, err := r.remoteAPI.Live(ctx, wanted.GetNamespace(), wanted.GetName())
	switch {
	case err != nil:
		return holder, r.remoteResult(err, "reading", wanted.GetNamespace()).neverRefusal()
	case isNil(holder):
		return holder, r.waitUpTo(soon, fault.CopyChanged)
	case r.isOwn(holder):
		r.copy = holder
	}
	return holder, done
}
