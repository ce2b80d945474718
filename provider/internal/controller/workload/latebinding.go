package workload

import (
	"cmp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A binding cannot be undone, so a pool's pod gets its own only once its copy has a node and can no longer be handed back.

// schedulerTimeout is how long a new pod waits for the host's scheduler, which may be busy or not be the pod's.
const schedulerTimeout = 25 * time.Millisecond

// awaitHostScheduler lets the scheduler mark a new pod as unschedulable first. It does so at the very moment
// of the claim, which would nearly always meet a conflict and be made twice.
func (r *reconcile[T]) awaitHostScheduler() result {
	if !r.facts.host.unjudged {
		return done
	}
	if left := schedulerTimeout - time.Since(r.memory.get(r.host.GetUID()).firstSeen); left > 0 {
		return r.waitUpTo(left, fault.CacheBehind)
	}
	return done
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
	return worst(r.writeStatus(r.kind.reporter.Waiting(r.host, problem), marks.Manager), waitFor(fault.Unschedulable))
}
