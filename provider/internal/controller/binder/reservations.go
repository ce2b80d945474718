package binder

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/placement"
)

// ledger sums the requests of the node's unfinished pods, with those that are being bound.
type ledger struct {
	mu   sync.Mutex
	pods map[types.UID][]request
	used corev1.ResourceList
}

// A request is an entry of a ResourceList, which as a map takes three times the memory.
type request struct {
	name   corev1.ResourceName
	amount resource.Quantity
}

func newLedger() *ledger {
	return &ledger{pods: map[types.UID][]request{}, used: corev1.ResourceList{}}
}

// set enters a pod's requests. Nil takes it out.
func (l *ledger) set(uid types.UID, requests corev1.ResourceList) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setLocked(uid, requests)
}

func (l *ledger) setLocked(uid types.UID, requests corev1.ResourceList) {
	for _, r := range l.pods[uid] {
		l.used[r.name] = placement.Minus(l.used[r.name], r.amount)
	}
	delete(l.pods, uid)
	if requests != nil {
		entries := make([]request, 0, len(requests))
		for name, amount := range requests {
			entries = append(entries, request{name, amount})
		}
		l.pods[uid] = entries
		placement.Add(l.used, requests)
	}
}

// reserve enters a pod unless a resource for which binds is true would run out.
func (l *ledger) reserve(pod *corev1.Pod, nodeName string, capacity placement.Capacity, binds func(corev1.ResourceName) bool) error {
	requests := placement.Requests(pod)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setLocked(pod.UID, nil)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		wanted, offered := requests[name], capacity.Allocatable[name]
		if wanted.Cmp(placement.Minus(offered, l.used[name])) > 0 && binds(name) {
			return fault.Wait(fault.NoRoom, "node %q has too little %s free: the pod needs %s, and the node offers %s in all", nodeName, name, &wanted, &offered)
		}
	}
	l.setLocked(pod.UID, requests)
	return nil
}
