package workload

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// memory is what a controller remembers of host objects. Losing it costs a few requests, and no promise.
type memory struct {
	mu      sync.Mutex
	objects map[types.UID]*recollection
	waiting map[types.NamespacedName]waiter
	// changed holds when a copy first changed since the last pass began.
	changed map[types.NamespacedName]time.Time
}

type recollection struct {
	// record is the most that the object's record has said, for when it is erased.
	record  marks.Record
	written written
	// started is the copy as farnode left it when it became free to run. It has no digest.
	started written
	// seen is when the object was first seen, until it is forwarded.
	seen time.Time
	// refused holds digests of changes that the remote has turned down.
	refused sets.Set[string]
}

// written is the last status write. It stops writes whose effect the host prunes away.
type written struct {
	digest, resourceVersion string
	at                      time.Time
}

type waiter struct {
	reason  fault.Reason
	created time.Time
	// notBefore puts off the next attempt for as long as the object stays at version.
	version   string
	notBefore time.Time
}

func newMemory() *memory {
	return &memory{objects: map[types.UID]*recollection{}, waiting: map[types.NamespacedName]waiter{}, changed: map[types.NamespacedName]time.Time{}}
}

func (m *memory) copyChanged(key types.NamespacedName, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, known := m.changed[key]; !known || at.Before(first) {
		m.changed[key] = at
	}
}

// takeChange returns and forgets what copyChanged noted.
func (m *memory) takeChange(key types.NamespacedName) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer delete(m.changed, key)
	return m.changed[key]
}

func (m *memory) recall(uid types.UID) recollection {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.objects[uid]; r != nil {
		return *r
	}
	return recollection{}
}

func (m *memory) note(uid types.UID, change func(*recollection)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.objects[uid] == nil {
		m.objects[uid] = &recollection{}
	}
	change(m.objects[uid])
}

func (m *memory) forget(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, uid)
}

// wait notes why an object waits. An empty reason says that it does not.
func (m *memory) wait(key types.NamespacedName, w waiter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.waiting, key); w.reason != "" {
		m.waiting[key] = w
	}
}

func (m *memory) waiter(key types.NamespacedName) waiter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waiting[key]
}

// waitingFor returns the oldest objects that wait for a reason: all of them, if most is negative.
func (m *memory) waitingFor(reason fault.Reason, most int) []types.NamespacedName {
	m.mu.Lock()
	defer m.mu.Unlock()
	var keys []types.NamespacedName
	for key, w := range m.waiting {
		if w.reason == reason {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b types.NamespacedName) int { return m.waiting[a].created.Compare(m.waiting[b].created) })
	if most >= 0 {
		keys = keys[:min(most, len(keys))]
	}
	return keys
}
