package workload

import (
	"cmp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A binding cannot be undone, so a pool's pod gets its own only once its copy has a node and can no longer be handed back.

// schedulerTimeout is how long a new pod waits for the host's scheduler, which may be busy or not be the pod's.
const schedulerTimeout = 25 * time.Millisecond

// createAhead makes the gated copy before the claim. The host's scheduler marks a new pod as unschedulable just then,
// which would fail a claim that came first. Whatever stands in the copy's way is met again after the claim, and reported there.
func (r *reconcile[T]) createAhead() result {
	if _, holds := r.memory.gateHolds.Load(r.remoteNamespace()); !holds || r.turn.pool == nil || r.record.Epoch > 0 {
		return done
	}
	hadCopy := r.hasCopy()
	made := r.takeAll([]step{stepPrepare, stepCreate, stepRequireFields})
	if foundAnother := !hadCopy && r.hasCopy() && !r.madeCopy; foundAnother && !made.isDone() {
		return made
	}
	if r.hasCopy() && (!r.isGated(r.copy) || !r.hasAllMarks(r.copy)) {
		// The remote's admission has changed it, so the claim must not wait.
		r.memory.track(r.key, cluster.Key(r.copy))
		return done
	}
	// No Secret may leave for a node that has no claim, and no copy is on record before its Secrets have left.
	r.turn.recordsAtOnce = made.isDone() && r.sendsNothingAhead()
	r.catchUp()
	left := schedulerTimeout - time.Since(r.memory.get(r.host.GetUID()).firstSeen)
	if r.kind.reader.ReadHost(r.host).unjudged && left > 0 {
		return r.waitUpTo(left, fault.CacheBehind)
	}
	return done
}

// noteGate lets createAhead act only where the last copy of a pool's pod has kept its gate and its marks. A remote
// that strips the gate would run a copy that has no claim.
func (r *reconcile[T]) noteGate() {
	switch namespace := r.copy.GetNamespace(); {
	case !r.isGated(r.copy) || !r.hasAllMarks(r.copy):
		r.memory.gateHolds.Delete(namespace)
	case r.facts.host.unbound:
		r.memory.gateHolds.Store(namespace, true)
	}
}

func (r *reconcile[T]) bind() result {
	uid := r.host.GetUID()
	if left := startTimeout - time.Since(r.memory.get(uid).boundAt); left > 0 {
		return r.waitUpTo(left, fault.CacheBehind)
	}
	if err := r.Host.Bind(r.ctx, r.host, r.Config.NodeName); err != nil && !apierrors.IsConflict(err) {
		return hostResult("bind it on", err)
	}
	r.memory.update(uid, func(s *objectState) { s.boundAt = time.Now() })
	return r.waitUpTo(startTimeout, fault.CacheBehind)
}

// markIfUnbound tells a later term that the host pod can go at once with no force used, so that its copy keeps its grace.
func (r *reconcile[T]) markIfUnbound(copied metav1.Object) {
	if r.facts.host.unbound {
		copied.SetAnnotations(labels.Merge(copied.GetAnnotations(), labels.Set{marks.BoundLateAnnotation: "true"}))
	}
}

// showUnscheduled stands in for the mirror while neither the pod nor its copy has a node.
func (r *reconcile[T]) showUnscheduled() result {
	if r.facts.host.deleting {
		return done
	}
	why := r.facts.copy.whyUnscheduled
	if why == "" {
		if started := r.awaitStart(fault.Unschedulable); !started.isDone() {
			return started
		}
	}
	problem := fault.Wait(fault.Unschedulable, "on remote %q: %s", r.Remote.Name, cmp.Or(why, "its scheduler has yet to place the copy"))
	if hold, _ := r.hold(); hold.Reason == fault.SchedulingGated {
		problem = hold.Fault("its copy", r.Remote.Name)
	}
	return worst(r.writeStatus(r.kind.reporter.Waiting(r.host, problem), marks.Manager), waitFor(problem.Reason))
}
