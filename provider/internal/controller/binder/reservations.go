package binder

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
)

// reservations sum the requests of the node's unfinished pods, with those that are being bound.
// The sum is kept as pods come and go, so that the cost of one pod does not grow with their number.
type reservations struct {
	// mu guards both maps, and makes checking for room and taking it one step.
	mu   sync.Mutex
	pods map[types.UID][]request
	used corev1.ResourceList
}

// A request is an entry of a ResourceList, which as a map takes three times the memory.
type request struct {
	name   corev1.ResourceName
	amount resource.Quantity
}

func newReservations() *reservations {
	return &reservations{pods: map[types.UID][]request{}, used: corev1.ResourceList{}}
}

// set counts a pod's requests, in place of any that it had, whether or not they fit.
func (r *reservations) set(uid types.UID, requests corev1.ResourceList) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeLocked(uid)
	r.addLocked(uid, requests)
}

func (r *reservations) remove(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeLocked(uid)
}

// reserve counts a pod's requests, or returns the shortage that keeps it out.
func (r *reservations) reserve(uid types.UID, requests corev1.ResourceList, available room) *shortage {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeLocked(uid)
	if short := available.shortageFor(requests, r.usedOf(requests)); short != nil {
		return short
	}
	r.addLocked(uid, requests)
	return nil
}

func (r *reservations) addLocked(uid types.UID, requests corev1.ResourceList) {
	entries := make([]request, 0, len(requests))
	for name, amount := range requests {
		entries = append(entries, request{name, amount})
	}
	r.pods[uid] = entries
	maps.Copy(r.used, quota.Add(r.usedOf(requests), requests))
}

func (r *reservations) removeLocked(uid types.UID) {
	entries, counted := r.pods[uid]
	if !counted {
		return
	}
	delete(r.pods, uid)
	requests := corev1.ResourceList{}
	for _, entry := range entries {
		requests[entry.name] = entry.amount
	}
	maps.Copy(r.used, quota.SubtractWithNonNegativeResult(r.usedOf(requests), requests))
}

// usedOf returns the sums for only those resources that one pod requests. The quota package copies the lists
// that it is given, and other pods can name any number of extended resources.
func (r *reservations) usedOf(requests corev1.ResourceList) corev1.ResourceList {
	used := corev1.ResourceList{}
	for name := range requests {
		used[name] = r.used[name]
	}
	return used
}
