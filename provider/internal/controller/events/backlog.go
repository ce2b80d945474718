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
	// An event can arrive before its object is in a cache, so it gets a few more looks.
	looks = 10
)

// backlog holds the remote's events until the host may have them. It favours an object's newest,
// because the last thing that an operator says is how the job ended.
type backlog struct {
	mu      sync.Mutex
	objects map[corev1.ObjectReference]*line
	size    int
}

// line is the events of one object, oldest first.
type line struct {
	entries []entry
	misses  int
}

// entry is an event for the host, and the remote's event that it comes from.
type entry struct {
	uid     types.UID
	version string
	event   *corev1.Event
}

// add reports whether the event is its object's only one, so that nobody is working on that object yet.
// Objects that are not known to be this node's get only half of the room.
func (b *backlog) add(object corev1.ObjectReference, e entry, known bool) (first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size >= maxWaiting || !known && b.size >= maxWaiting/2 {
		return false
	}
	l := b.objects[object]
	if first = l == nil; first {
		l = &line{}
	}
	entries := slices.DeleteFunc(slices.Clone(l.entries), func(old entry) bool { return old.uid == e.uid })
	// A list comes in the order of names.
	at := slices.IndexFunc(entries, func(other entry) bool {
		order, err := resourceversion.CompareResourceVersion(other.version, e.version)
		return err == nil && order > 0
	})
	if at < 0 {
		at = len(entries)
	}
	entries = slices.Insert(entries, at, e)
	b.set(object, l, entries[max(0, len(entries)-maxWaitingPerObject):])
	return first
}

func (b *backlog) newest(object corev1.ObjectReference) (entry, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.objects[object]; l != nil {
		return l.entries[len(l.entries)-1], true
	}
	return entry{}, false
}

// remove leaves a later version of the same event.
func (b *backlog) remove(object corev1.ObjectReference, e entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.objects[object]; l != nil {
		b.set(object, l, slices.DeleteFunc(slices.Clone(l.entries), func(other entry) bool { return other == e }))
	}
}

// miss notes that the host has nothing for an object, and reports whether to look again.
func (b *backlog) miss(object corev1.ObjectReference) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.objects[object]
	if l == nil {
		return false
	}
	if l.misses++; l.misses >= looks {
		b.set(object, l, nil)
	}
	return l.misses < looks
}

func (b *backlog) set(object corev1.ObjectReference, l *line, entries []entry) {
	b.size += len(entries) - len(l.entries)
	if l.entries = entries; len(entries) == 0 {
		delete(b.objects, object)
		return
	}
	if b.objects == nil {
		b.objects = map[corev1.ObjectReference]*line{}
	}
	b.objects[object] = l
}
