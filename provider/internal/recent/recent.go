// Package recent remembers things for a time.
//
// A cache that is only bounded in size keeps what has expired until it is full. At a few workloads a second, its memory then creeps up for hours.
package recent

import (
	"container/list"
	"sync"
	"time"
)

// Map is safe for concurrent use.
type Map[K comparable, V any] struct {
	lifetime time.Duration
	most     int

	mu sync.Mutex
	// byAge holds an entry for each key, oldest first.
	byAge list.List
	byKey map[K]*list.Element
}

type entry[K comparable, V any] struct {
	key   K
	value V
	setAt time.Time
}

// New returns a Map that forgets each value a lifetime after it was set, or sooner if it would hold more than most.
func New[K comparable, V any](lifetime time.Duration, most int) *Map[K, V] {
	return &Map[K, V]{lifetime: lifetime, most: most, byKey: map[K]*list.Element{}}
}

// Set starts a key's lifetime again.
func (m *Map[K, V]) Set(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deleteLocked(key)
	m.byKey[key] = m.byAge.PushBack(entry[K, V]{key, value, time.Now()})
	m.pruneLocked()
}

// Get returns the zero value for a key that is not found.
func (m *Map[K, V]) Get(key K) (value V, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pruneLocked()
	if held := m.byKey[key]; held != nil {
		return held.Value.(entry[K, V]).value, true
	}
	return value, false
}

// Delete forgets a key at once.
func (m *Map[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deleteLocked(key)
}

func (m *Map[K, V]) deleteLocked(key K) {
	if held := m.byKey[key]; held != nil {
		m.byAge.Remove(held)
		delete(m.byKey, key)
	}
}

func (m *Map[K, V]) pruneLocked() {
	for m.byAge.Len() > 0 {
		oldest := m.byAge.Front().Value.(entry[K, V])
		if m.byAge.Len() <= m.most && time.Since(oldest.setAt) < m.lifetime {
			return
		}
		m.deleteLocked(oldest.key)
	}
}
