package workload

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A job's Secrets and ConfigMaps leave the remote after its end. A long-lived kind has none, so this file lets go of those
// that an edit has dropped, once the pods from before that edit have gone too.

const (
	// settledTime is how long a reference must be unused while all pods are ready.
	settledTime = 5 * time.Second
	// unsettledTime is for any other state, in which an operator may yet make a pod from an old revision.
	unsettledTime = time.Hour
	maxLookPause  = 5 * time.Minute
)

// dropWatch is what is known of the references that a copy no longer names, by their names on the remote.
type dropWatch struct {
	dropped     sets.Set[string]
	unusedSince map[string]time.Time
	wasSettled  bool
	// The pause after a look grows with the time since the drop, as an old pod may stay for months.
	droppedAt, lookedAt time.Time
	pause               time.Duration
}

// podsInUse is one look at a copy's unfinished pods.
type podsInUse struct {
	// text is the JSON of those pods, and of what stands between them and the copy.
	text []byte
	// ready counts those that are, out of all.
	ready, all int
}

// after returns the watch after a look, and the names that can go.
func (w dropWatch) after(pods podsInUse, now time.Time) (next dropWatch, free sets.Set[string]) {
	next = dropWatch{
		dropped: w.dropped, unusedSince: map[string]time.Time{}, wasSettled: pods.all > 0 && pods.ready == pods.all,
		droppedAt: w.droppedAt, lookedAt: now, pause: min(max(now.Sub(w.droppedAt)/4, settledTime), maxLookPause),
	}
	free, needed := sets.New[string](), unsettledTime
	if w.wasSettled && next.wasSettled {
		needed = settledTime
	}
	for name := range w.dropped {
		if bytes.Contains(pods.text, []byte(name)) {
			continue
		}
		since, known := w.unusedSince[name]
		if !known {
			since = now
		}
		if next.unusedSince[name] = since; now.Sub(since) >= needed {
			free.Insert(name)
		}
		if next.wasSettled {
			next.pause = settledTime
		}
	}
	return next, free
}

// releaseReferences takes off the record what a long-lived copy has stopped using.
func (r *reconcile[T]) releaseReferences(copied object) result {
	if !r.kind.definition.IsLongLived() || len(r.record.References) == 0 {
		return done
	}
	dropped, err := r.droppedBy(copied)
	if err != nil {
		return resultOf(err)
	}
	uid := r.host.GetUID()
	watch := r.memory.get(uid).drops
	if !watch.dropped.Equal(dropped) {
		watch = dropWatch{dropped: dropped, droppedAt: time.Now()}
	}
	defer r.memory.update(uid, func(s *objectState) { s.drops = watch })
	if left := watch.pause - time.Since(watch.lookedAt); left > 0 || dropped.Len() == 0 {
		r.recheckAfter(left)
		return done
	}
	pods, err := r.readPodsInUse()
	if err != nil {
		return resultOf(r.Remote.Fault(err, "reading", "pods and their owners", copied.GetNamespace())).neverRefusal()
	}
	watch, free := watch.after(pods, time.Now())
	r.recheckAfter(watch.pause)
	return r.releaseNamed(free)
}

func (r *reconcile[T]) remoteNameOf(ref marks.Reference) string {
	return r.Rules().Owner.ReferenceName(r.key.Namespace, ref)
}

// droppedBy returns the remote names of the references on record that a copy does not name. No other text looks like one of those.
func (r *reconcile[T]) droppedBy(copied object) (sets.Set[string], error) {
	text, err := json.Marshal(copied.Object)
	dropped := sets.New[string]()
	for _, ref := range r.record.References {
		if name := r.remoteNameOf(ref); !bytes.Contains(text, []byte(name)) {
			dropped.Insert(name)
		}
	}
	return dropped, err
}

func (r *reconcile[T]) releaseNamed(names sets.Set[string]) result {
	if names.Len() == 0 {
		return done
	}
	record := r.record
	record.References = slices.DeleteFunc(slices.Clone(record.References), func(ref marks.Reference) bool { return names.Has(r.remoteNameOf(ref)) })
	written := r.writeRecord(r.ctx, record)
	if written.isDone() {
		r.References.KeepOnly(r.holder(r.host, r.remoteNamespace()), record.References)
	}
	return written
}

// readPodsInUse reads the remote live. The owners count since an old one, such as a RayService's last cluster, can make more pods.
func (r *reconcile[T]) readPodsInUse() (found podsInUse, err error) {
	pods, err := r.Remote.Core.CoreV1().Pods(r.copy.GetNamespace()).List(r.ctx, r.operatorPods())
	if err != nil {
		return found, err
	}
	var owners []metav1.OwnerReference
	tracer := lineage.NewTracer(r.Remote.Metadata)
	for i := range pods.Items {
		pod := &pods.Items[i]
		isOwn, err := r.mayBePodOfCopy(tracer, pod)
		if err != nil {
			return found, err
		}
		if isOwn {
			found.add(pod)
			owners = append(owners, pod.OwnerReferences...)
		}
	}
	text, err := r.readOwners(owners)
	found.text = append(found.text, text...)
	return found, err
}

func (p *podsInUse) add(pod *corev1.Pod) {
	text, _ := json.Marshal(pod.Spec) // It was decoded, so it encodes.
	p.text, p.all = append(p.text, text...), p.all+1
	if pod.DeletionTimestamp == nil && kinds.IsPodReady(pod) {
		p.ready++
	}
}

// readOwners returns the JSON of some owners and of theirs, up to the copy.
func (r *reconcile[T]) readOwners(refs []metav1.OwnerReference) (text []byte, err error) {
	resources, seen := r.kind.definition.PodOwners, sets.New[types.UID]()
	for ; len(refs) > 0; refs = refs[1:] {
		ref := refs[0]
		at := slices.IndexFunc(resources, func(resource kinds.Resource) bool { return lineage.Is(ref, resource) })
		if at < 0 || seen.Has(ref.UID) {
			continue
		}
		seen.Insert(ref.UID)
		owner, err := r.Remote.Custom(resources[at].GVR()).Live(r.ctx, r.copy.GetNamespace(), ref.Name)
		if err != nil {
			return nil, err
		}
		if owner != nil {
			data, _ := json.Marshal(owner.Object) // It was decoded, so it encodes.
			text, refs = append(text, data...), append(refs, owner.GetOwnerReferences()...)
		}
	}
	return text, nil
}
