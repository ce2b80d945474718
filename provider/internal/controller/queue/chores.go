package queue

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A chore is work that nobody waits for, such as the removal of a finalizer after a result has been delivered.
// While the queue is busy it waits outside, so that the API servers spend their time on what somebody does wait for.

// MaxChoreDelay bounds that wait.
const MaxChoreDelay = 30 * time.Second

// lull is the gap between two starts that ends a rush. The workers are often free in one, since its next workload is still on its way.
const lull = 100 * time.Millisecond

type chores[K comparable] struct {
	mu sync.Mutex
	// waiting holds a chore for each key of isWaiting, oldest first.
	waiting   list.List
	isWaiting sets.Set[K]
	// unseen counts those that no worker has looked at.
	unseen int
	// due holds the keys that have been let back into the queue.
	due sets.Set[K]
	// lastStart is when NoteStart was last called. rushEnd, which is read without mu, is nil until the first rush.
	lastStart time.Time
	rushEnd   atomic.Pointer[time.Time]
}

type chore[K comparable] struct {
	key   K
	since time.Time
	// isUnseen says that it came by AddChore.
	isUnseen bool
}

// NoteStart tells of a workload that has started. One that closely follows another makes a rush.
func (q Queue[K]) NoteStart() {
	c, now := q.chores, time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.lastStart) < lull {
		c.rushEnd.Store(new(now.Add(lull)))
		time.AfterFunc(lull, q.admitChores)
	}
	c.lastStart = now
}

// IsBusy reports whether there is a rush, a key waits for a worker, or over half of the workers are taken.
func (q Queue[K]) IsBusy() bool {
	if end := q.chores.rushEnd.Load(); end != nil && time.Now().Before(*end) {
		return true
	}
	return q.TypedRateLimitingInterface.Len() > 0 || 2*q.load.busy.Load() > q.load.workers.Load()
}

// PutOff is for a worker whose key has only a chore left. It reports whether that is to wait, and the key then comes again.
func (q Queue[K]) PutOff(key K) bool {
	c := q.chores
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.due.Has(key) || !q.IsBusy() {
		return false
	}
	c.addLocked(chore[K]{key: key})
	return true
}

// AddChore is Add for a key that most likely needs nothing.
func (q Queue[K]) AddChore(key K) {
	q.chores.mu.Lock()
	q.chores.addLocked(chore[K]{key: key, isUnseen: true})
	q.chores.mu.Unlock()
	q.admitChores()
}

func (c *chores[K]) addLocked(added chore[K]) {
	if c.isWaiting.Has(added.key) {
		return
	}
	added.since = time.Now()
	c.isWaiting.Insert(added.key)
	c.waiting.PushBack(added)
	if added.isUnseen {
		c.unseen++
	}
}

// admitChores is called whenever a worker starts or ends, and at the end of a rush.
func (q Queue[K]) admitChores() {
	c := q.chores
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.waiting.Len() > 0 {
		oldest := c.waiting.Front().Value.(chore[K])
		if q.IsBusy() && time.Since(oldest.since) < MaxChoreDelay {
			return
		}
		c.waiting.Remove(c.waiting.Front())
		c.isWaiting.Delete(oldest.key)
		if oldest.isUnseen {
			c.unseen--
		}
		c.due.Insert(oldest.key)
		q.Add(oldest.key)
	}
}

func (c *chores[K]) done(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due.Delete(key)
}

// Len counts the keys that wait for a worker, or for a first look. What PutOff holds is no backlog: a healthy queue has some in any rush.
func (q Queue[K]) Len() int {
	q.chores.mu.Lock()
	defer q.chores.mu.Unlock()
	return q.chores.unseen + q.TypedRateLimitingInterface.Len()
}
