package workload

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A job's pods can outlive its end, as the cluster of a RayJob does. The job then lingers, and keeps what they need.
//
// Its record says so from before the end is on the host, so that no crash leaves those pods without their Secrets. While a shadow
// runs, that costs no request. Without one, the remote is asked until it has neither a pod nor anything that would make one.

// minRemainsPause is the first pause between two such questions.
const minRemainsPause = 2 * time.Second

// needsNothing reports whether a workload has ended, and has left no pod that could use its Secrets.
// A deletion stops those pods, and somebody's finalizer may keep the object for long after.
func needsNothing(host hostFacts, record marks.Record) bool {
	return host.isOver() && (!record.Lingers || host.deleting)
}

// mayLinger spares the writes to a job that has no Secret to keep, and no way to the host's API that a new pod could ask for.
// Its shadows tell all the rest.
func (r *reconcile[T]) mayLinger() bool {
	if !r.facts.hasOperator {
		return false
	}
	mayNeedHostAPI := len(r.kind.definition.AfterEnd.Remains) > 0 && r.Config.Network.ListsAccountIn(r.key.Namespace)
	return len(r.record.References) > 0 || mayNeedHostAPI
}

// expectRemains comes before a job's end is mirrored.
func (r *reconcile[T]) expectRemains() result {
	if !r.facts.copy.ended() || !r.mayLinger() {
		return done
	}
	return r.setLingers(true)
}

func (r *reconcile[T]) setLingers(lingers bool) result {
	if r.record.Lingers == lingers {
		return done
	}
	record := r.record
	record.Lingers = lingers
	return r.writeRecord(r.ctx, record)
}

// followRemains lets go of what an ended job has kept, once its last pod has gone for good.
func (r *reconcile[T]) followRemains() result {
	if !r.hasCopy() {
		return r.setLingers(false)
	}
	uid := r.host.GetUID()
	if r.mayLinger() && shadow.HasUnfinished(r.NodePods, uid) {
		r.memory.update(uid, func(s *objectState) { s.unshadowedSince = time.Time{} })
		r.warnOfStaleReferences()
		return r.setLingers(true)
	}
	if !r.record.Lingers {
		return done
	}
	switch found, read := r.hasRemains(); {
	case !read.isDone():
		return read
	case !found:
		return r.setLingers(false)
	}
	r.memory.update(uid, func(s *objectState) {
		if s.unshadowedSince.IsZero() {
			s.unshadowedSince = time.Now()
		}
	})
	r.recheckAfter(min(max(time.Since(r.memory.get(uid).unshadowedSince)/4, minRemainsPause), maxLookPause))
	return done
}

// hasRemains looks for the children first. Once those have gone, no pod can come after the look for pods.
func (r *reconcile[T]) hasRemains() (bool, result) {
	d, namespace := r.kind.definition, r.copy.GetNamespace()
	for _, child := range d.Remnants(jobOf(r.copy)) {
		found, err := r.Remote.Metadata.Resource(child.Resource.GVR()).Namespace(namespace).Get(r.ctx, child.Name, metav1.GetOptions{})
		if cluster.IsGone(err, child.Name) {
			continue
		}
		if err != nil {
			return false, resultOf(r.Remote.Fault(err, "reading", child.Resource.Plural, namespace)).neverRefusal()
		}
		// A job may name a cluster that is somebody else's.
		if slices.ContainsFunc(found.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == r.copy.GetUID() }) {
			return true, done
		}
	}
	return r.hasUnfinishedPods()
}

// shadowChanged has an ended job looked at when one of its pods comes, ends or goes.
func (c *controller[T]) shadowChanged(pod *corev1.Pod, _ bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || !marks.IsShadow(pod) || !lineage.Is(*owner, c.kind.definition.Resource) {
		return
	}
	key := types.NamespacedName{Namespace: pod.Namespace, Name: owner.Name}
	if job := c.hosts.Get(key); !isNil(job) && c.kind.definition.Outcome(any(job).(object)) != kinds.Unfinished {
		c.queue.Add(key)
	}
}
