package workload

import (
	"cmp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// unwatchedInterval paces the reads of a copy that no watch shows.
	unwatchedInterval = 10 * time.Second
	// startTimeout is how long after a copy's start farnode waits for the remote to speak of it.
	startTimeout = 2 * time.Second
)

// pickCopy returns a host object's copy among those that carry its name, and the strays that can never be that.
// Of several that it could be, one that is free to run wins.
func pickCopy[T any](copies []T, isOwn, isGated func(T) bool) (picked T, strays []T) {
	found := false
	for _, copied := range copies {
		switch {
		case !isOwn(copied):
			strays = append(strays, copied)
		case !found || isGated(picked):
			picked, found = copied, true
		}
	}
	return picked, strays
}

func (r *reconcile[T]) isGated(copied T) bool { return r.kind.reader.ReadCopy(copied).gated }

func (r *reconcile[T]) isOwn(copied T) bool {
	return !isNil(r.host) && r.mayBeCopyOf(r.host, r.record, copied)
}

// mayBeCopyOf reports whether a remote object is a host object's copy, or may yet become that.
func (c *controller[T]) mayBeCopyOf(host T, record marks.Record, copied T) bool {
	made := c.Rules().Owner.MadeFor(copied, c.kind.name, marks.SourceOf(host), record.Copy.UID)
	return made && record.Admits(copied.GetUID()) && !c.isPassedOn(host, record)
}

// isPassedOn reports whether a host object has been handed back, or is a pool's pod that this node can no longer claim.
func (c *controller[T]) isPassedOn(host T, record marks.Record) bool {
	if record.Node == c.Config.NodeName {
		return false
	}
	f, holder := c.kind.reader.ReadHost(host), cmp.Or(record.Node, marks.ClaimedBy(host))
	switch {
	case f.bound:
		return false
	case record.Epoch > 0:
		return true
	case f.unbound && holder == "":
		return f.deleting || f.ended()
	default:
		return holder != c.Config.NodeName && (f.boundElsewhere || f.unbound)
	}
}

func (r *reconcile[T]) awaitRemote() result {
	if !r.record.MayRun() && r.Health.Problem() == nil && r.formerIsPending() {
		return waitFor(fault.CacheBehind)
	}
	return unlessCRDWent(r.facts, r.watchState(r.copyNamespace()))
}

// formerIsPending reports whether a copy that no record names may yet show up in a former namespace.
func (c *controller[T]) formerIsPending() bool {
	return slices.ContainsFunc(c.Remote.Former(), func(former marks.NamespaceInUse) bool {
		return slices.Contains(former.Resources, c.remoteAPI.Resource()) && c.watchRemote(former.Name) && c.copies.State(former.Name).Pending()
	})
}

// unlessCRDWent lets a recorded copy through if its CRD has gone, so that the live read can find it lost.
func unlessCRDWent(f facts, watched result) result {
	if f.recorded && watched.reason == fault.MissingCRD {
		return done
	}
	return watched
}

// watchState says why copies of the kind cannot be followed in a remote namespace. It starts their watch if need be.
func (c *controller[T]) watchState(namespace string) result {
	if err := c.Health.Problem(); err != nil {
		return resultOf(err)
	}
	if tracker := c.Node.Namespaces(); tracker.Of(namespace).Stage == namespaces.ShutOut {
		return resultOf(tracker.Missing(namespace))
	}
	watched := c.watchRemote(namespace)
	return judgeWatch(c.Remote, c.remoteAPI.GVR, c.Remote.Scope(namespace), watched, c.copies.State(namespace))
}

// judgeWatch does not wait for a namespace that is not watched, whose copies are read live.
func judgeWatch(remote *cluster.Remote, gvr schema.GroupVersionResource, scope string, watched bool, state cluster.State) result {
	switch {
	case watched && state.Pending():
		return waitFor(fault.CacheBehind)
	case state.Err == nil:
		return done
	case apierrors.IsNotFound(state.Err) && gvr.Group != "":
		return resultOf(fault.Wait(fault.MissingCRD, "remote %q does not serve %s in version %s; install its CRD and operator there",
			remote.Name, gvr.GroupResource(), gvr.Version))
	default:
		return resultOf(remote.Fault(state.Err, "watching", gvr.GroupResource().String(), scope)).neverRefusal()
	}
}

// awaitCache waits until the cache shows the copy as farnode started it. That only saves requests:
// going on would read the copy live, or lift its gate a second time.
func (r *reconcile[T]) awaitCache() result {
	uid := r.host.GetUID()
	started := r.memory.get(uid).startedVersion
	if started == "" {
		return done
	}
	if r.hasCopy() && !isOlder(r.copy.GetResourceVersion(), started) {
		// From now on, a copy that is missing has gone.
		r.memory.update(uid, func(s *objectState) { s.startedVersion = "" })
		return done
	}
	return r.awaitStart(fault.CacheBehind)
}

// awaitStart waits if the copy was started a moment ago.
func (r *reconcile[T]) awaitStart(reason fault.Reason) result {
	if left := startTimeout - time.Since(r.memory.get(r.host.GetUID()).startedAt); left > 0 {
		return r.waitUpTo(left, reason)
	}
	return done
}

// isOlder is false for versions that cannot be compared.
func isOlder(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// readCopyLive asks the remote itself for the host object's copy.
func (r *reconcile[T]) readCopyLive() result {
	namespace, names := r.record.Copy.Namespace, []string{r.record.Copy.Name}
	if !r.record.HasCopy() {
		namespace, names = r.copyNamespace(), r.kind.reader.CopyNames(marks.SourceOf(r.host))
	}
	for _, name := range names {
		found, err := r.remoteAPI.Live(r.ctx, namespace, name)
		if err != nil {
			return r.remoteResult(err, "reading", namespace).neverRefusal()
		}
		if isNil(found) || !r.isOwn(found) {
			continue
		}
		r.copy = found
		r.readFacts()
		r.recheckAfter(unwatchedInterval)
		if r.facts.copy.unmarked {
			r.memory.track(r.key, cluster.Key(found))
		}
		return done
	}
	r.recallVanished()
	return done
}
