package workload

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// unwatchedInterval paces the reads of a copy that no watch covers, as after a change of remote namespace.
	unwatchedInterval = 10 * time.Second
	// startTimeout is how long after a copy's start farnode waits for the remote to speak of it.
	startTimeout = 2 * time.Second
)

// pickCopy sets r.copy from the cache, and returns all other copies that carry the host object's name.
func (r *reconcile[T]) pickCopy() (strays []T) {
	for _, copied := range r.copies.Indexed(r.key.String()) {
		switch {
		case isNil(r.host) || !r.isOwn(copied):
			strays = append(strays, copied)
		case !r.hasCopy() || r.kind.reader.ReadCopy(r.copy).gated:
			r.copy = copied
		}
	}
	return strays
}

// isOwn reports whether a copy is the host object's, or could become that.
func (r *reconcile[T]) isOwn(copied T) bool {
	if r.record.HasCopy() && copied.GetUID() != r.record.Copy.UID {
		return false
	}
	source, ours := r.sourceOf(copied)
	return ours && source == marks.SourceOf(r.host)
}

// awaitRemote lets a recorded copy through if its CRD has gone, so that the live read can find it lost.
func (r *reconcile[T]) awaitRemote() result {
	watched := r.watchState(r.remoteNamespace())
	if r.facts.recorded && watched.reason == fault.MissingCRD {
		return done
	}
	return watched
}

// watchState says why copies of the kind cannot be followed in a remote namespace. It starts their watch if need be.
func (c *controller[T]) watchState(namespace string) result {
	if err := c.Health.Problem(); err != nil {
		return resultOf(err)
	}
	watched := c.watchRemote(namespace)
	state, gvr := c.copies.State(namespace), c.remoteAPI.GVR
	switch {
	case watched && state.Pending():
		return waitFor(fault.CacheBehind)
	case apierrors.IsNotFound(state.Err) && gvr.Group != "":
		return resultOf(fault.Wait(fault.MissingCRD, "remote %q does not serve %s in version %s; install its CRD and operator there",
			c.Remote.Name, c.remoteAPI.Resource(), gvr.Version))
	default:
		return c.remoteResult(state.Err, "watching", c.Remote.Scope(namespace)).neverRefusal()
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
		namespace, names = r.remoteNamespace(), r.kind.reader.CopyNames(marks.SourceOf(r.host))
	}
	for _, name := range names {
		found, err := r.remoteAPI.Live(r.ctx, namespace, name)
		if err != nil {
			return r.remoteResult(err, "reading", namespace).neverRefusal()
		}
		if !isNil(found) && r.isOwn(found) {
			r.copy = found
			r.readFacts()
			r.recheckAfter(unwatchedInterval)
			break
		}
	}
	return done
}
