package events

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

const (
	maxWaitingPerObject = 30
	maxWaiting          = 5000
	// maxAttempts bounds the tries at one event. More than one is needed, as an event can arrive before its object is in a cache.
	maxAttempts = 10
)

// backlog holds the remote's events until the host may have them. It favours an object's newest,
// because the last thing that an operator says is how the job ended.
type backlog struct {
	mu      sync.Mutex
	objects map[corev1.ObjectReference]*objectEvents
	size    int
}

// objectEvents are the events of one object, oldest first.
type objectEvents struct {
	entries []entry
	// misses counts how often the object was not found on the host.
	misses int
}

// entry is an event for the host, and the remote's event that it comes from.
type entry struct {
	uid     types.UID
	version string
	event   *corev1.Event
	// minor is for a Normal event of a job's child. It is written last and dropped first, so that it hides nothing that matters.
	minor bool
}

// add reports whether the event is its object's only one, so that nobody is working on that object yet.
// Objects that are not known to be this node's get only half of the room.
func (b *backlog) add(object corev1.ObjectReference, e entry, known bool) (first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := maxWaiting
	if !known {
		limit /= 2
	}
	if b.size >= limit {
		return false
	}
	waiting := b.objects[object]
	first = waiting == nil
	if first {
		waiting = &objectEvents{}
	}
	entries := slices.DeleteFunc(slices.Clone(waiting.entries), func(old entry) bool { return old.uid == e.uid })
	// A list comes in the order of names, so the place is found by version.
	at := slices.IndexFunc(entries, func(other entry) bool {
		order, err := resourceversion.CompareResourceVersion(other.version, e.version)
		return err == nil && order > 0
	})
	if at < 0 {
		at = len(entries)
	}
	entries = slices.Insert(entries, at, e)
	if len(entries) > maxWaitingPerObject {
		oldest := max(0, slices.IndexFunc(entries, func(e entry) bool { return e.minor }))
		entries = slices.Delete(entries, oldest, oldest+1)
	}
	b.set(object, waiting, entries)
	return first
}

func (b *backlog) newest(object corev1.ObjectReference) (entry, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := b.objects[object]
	if waiting == nil {
		return entry{}, false
	}
	for _, e := range slices.Backward(waiting.entries) {
		if !e.minor {
			return e, true
		}
	}
	return waiting.entries[len(waiting.entries)-1], true
}

// take removes all the events of an object, and returns them.
func (b *backlog) take(object corev1.ObjectReference) (entries []entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if waiting := b.objects[object]; waiting != nil {
		entries = waiting.entries
		b.set(object, waiting, nil)
	}
	return entries
}

// isLastTry reports whether another miss would drop an object's events.
func (b *backlog) isLastTry(object corev1.ObjectReference) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := b.objects[object]
	return waiting != nil && waiting.misses+1 >= maxAttempts
}

// remove leaves a later version of the same event.
func (b *backlog) remove(object corev1.ObjectReference, e entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if waiting := b.objects[object]; waiting != nil {
		b.set(object, waiting, slices.DeleteFunc(slices.Clone(waiting.entries), func(other entry) bool { return other == e }))
	}
}

// miss notes that the host has nothing for an object, and reports whether to try again.
func (b *backlog) miss(object corev1.ObjectReference) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := b.objects[object]
	if waiting == nil {
		return false
	}
	waiting.misses++
	if waiting.misses >= maxAttempts {
		b.set(object, waiting, nil)
	}
	return waiting.misses < maxAttempts
}

func (b *backlog) set(object corev1.ObjectReference, waiting *objectEvents, entries []entry) {
	b.size += len(entries) - len(waiting.entries)
	waiting.entries = entries
	if len(entries) == 0 {
		delete(b.objects, object)
		return
	}
	if b.objects == nil {
		b.objects = map[corev1.ObjectReference]*objectEvents{}
	}
	b.objects[object] = waiting
}
