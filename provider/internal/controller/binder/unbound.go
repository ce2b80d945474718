package binder

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// A pool's pod is forwarded before it is bound. So it is a guest in the cache of the node's pods, where all that
// serves a copy finds it: from when it asks for the pool, until it is bound here or another member has claimed it.

// strayInterval paces the reads of a claimed pod that no watch shows. That is one which somebody has bound to another node.
const strayInterval = 3 * time.Second

// NewUnboundCache returns the cache of the pods that have no node, and that ask for this one or have its claim. The tap hears of the others too.
func NewUnboundCache(host *cluster.Host, own translate.NodeLabels, tap *cluster.Tap[*corev1.Pod]) *cluster.Cache[*corev1.Pod] {
	return cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: host.Pods().Source, Fields: cluster.PodsOn(""), Pack: cluster.PackPods(), Tap: tap,
		Transform: func(pod *corev1.Pod) bool {
			if !isCandidate(own, pod) && marks.Holder(pod) != own[marks.ClusterLabel] {
				return false
			}
			cluster.TrimManagedFields(pod)
			return true
		},
	})
}

func (b *Binder) unboundChanged(pod *corev1.Pod, gone bool) {
	key := cluster.Key(pod)
	switch holder := marks.Holder(pod); {
	case gone:
		b.unboundWent(pod)
	case holder != "" && holder != b.nodeName:
		b.waitlist.TakenBy(pod.UID, holder)
		b.bound.Dismiss(key, pod.UID)
	default:
		if holder != "" || b.policy.Config().Pool != "" && pool.MayBindLate(pod) {
			// Packing a pod writes to its quantities, and others may be reading this one.
			b.bound.Invite(pod.DeepCopy())
		}
		b.queue.Add(key)
	}
}

// unboundWent keeps a claimed pod, which has most likely been bound, until the other watch or a read says what became of it.
func (b *Binder) unboundWent(pod *corev1.Pod) {
	key := cluster.Key(pod)
	held := b.bound.Get(key)
	isHeld := held != nil && held.UID == pod.UID
	_, isBeingBound := b.binding.Load(pod.UID)
	switch {
	case isHeld && held.Spec.NodeName == b.nodeName:
	case isHeld && marks.Holder(held) == b.nodeName && pod.DeletionTimestamp == nil, isHeld && isBeingBound:
		b.strays.AddAfter(key, strayInterval)
	case !isBeingBound:
		b.waitlist.Drop(pod.UID)
		b.bound.Dismiss(key, pod.UID)
	}
}

// boundChanged invites the pod that takes the name of one which has gone.
func (b *Binder) boundChanged(pod *corev1.Pod, gone bool) {
	if !gone {
		return
	}
	if next := b.unbound.Get(cluster.Key(pod)); next != nil && next.UID != pod.UID {
		b.unboundChanged(next, false)
	}
}

// FindClaimed has a pod read live that has this node's claim, and that no cache shows.
func (b *Binder) FindClaimed(key types.NamespacedName) { b.strays.AddAfter(key, strayInterval) }

// followStray keeps a claimed pod in the cache for as long as it exists, wherever it is bound, so that its result is not lost.
func (b *Binder) followStray(ctx context.Context, key types.NamespacedName) error {
	held := b.bound.Get(key)
	if held != nil && b.isWatched(held) {
		return nil
	}
	live, err := b.host.Pods().Live(ctx, key.Namespace, key.Name)
	if err != nil {
		return err
	}
	isClaimed := live != nil && marks.Holder(live) == b.nodeName
	if held != nil && (!isClaimed || live.UID != held.UID) {
		b.bound.Dismiss(key, held.UID)
	}
	if !isClaimed {
		return nil
	}
	if live.Spec.NodeName != "" && live.Spec.NodeName != b.nodeName {
		live.ManagedFields = marks.OnlyClaims(live.ManagedFields)
		b.bound.Invite(live)
	}
	b.strays.AddAfter(key, strayInterval)
	return nil
}

// isWatched reports whether either watch shows a pod.
func (b *Binder) isWatched(pod *corev1.Pod) bool {
	unbound := b.unbound.Get(cluster.Key(pod))
	return pod.Spec.NodeName == b.nodeName || unbound != nil && unbound.UID == pod.UID
}
