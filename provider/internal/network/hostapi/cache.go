package hostapi

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/lru"
)

const (
	loadTimeout = 10 * time.Second
	// A refusal is remembered for refusalTTL, and a failure that may pass until a client that heeds Retry-After is back.
	refusalTTL = 5 * time.Second
	failureTTL = retryAfter / 2
)

// cache holds what an API server was asked. Callers of one key share one request, and a value in use is renewed behind their backs.
type cache[K comparable, V any] struct {
	lifetime context.Context
	// A value is renewed by the first use after renewal, and not used after expiry.
	renewal, expiry time.Duration

	// mu guards the entries' fields.
	mu      sync.Mutex
	entries *lru.Cache
}

type entry[V any] struct {
	value   V
	expires time.Time
	// refused is the outcome of the last load, which stands until next.
	refused *refusal
	next    time.Time
	// loading is closed when the load in progress ends.
	loading chan struct{}
}

// loader is given the last value, if there was one.
type loader[V any] func(ctx context.Context, last V) (V, *refusal)

func newCache[K comparable, V any](lifetime context.Context, size int, renewal, expiry time.Duration) *cache[K, V] {
	return &cache[K, V]{lifetime: lifetime, renewal: renewal, expiry: expiry, entries: lru.New(size)}
}

func (c *cache[K, V]) get(ctx context.Context, key K, load loader[V]) (value V, refused *refusal) {
	e, loading := c.prepare(key, load)
	if loading != nil {
		select {
		case <-loading:
		case <-ctx.Done():
			return value, clientGone
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.refused != nil && !time.Now().Before(e.expires) {
		return value, e.refused
	}
	return e.value, nil
}

// prepare starts a load if one is due. It returns what to wait for, unless the entry has a value to go on with.
func (c *cache[K, V]) prepare(key K, load loader[V]) (e *entry[V], loading <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e = &entry[V]{}
	if known, found := c.entries.Get(key); found {
		e = known.(*entry[V])
	} else {
		c.entries.Add(key, e)
	}
	now := time.Now()
	if e.loading == nil && !now.Before(e.next) {
		e.loading = make(chan struct{})
		go c.fill(e, e.value, load)
	}
	if now.Before(e.expires) {
		return e, nil
	}
	return e, e.loading
}

// fill does not end with the request that began it, since others wait for it too.
func (c *cache[K, V]) fill(e *entry[V], last V, load loader[V]) {
	ctx, cancel := context.WithTimeout(c.lifetime, loadTimeout)
	defer cancel()
	began := time.Now()
	value, refused := load(ctx, last)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e.refused = refused; {
	case refused == nil:
		e.value, e.expires, e.next = value, began.Add(c.expiry), began.Add(c.renewal)
	case refused.mayPass():
		e.next = time.Now().Add(failureTTL)
	default:
		e.expires, e.next = time.Time{}, time.Now().Add(refusalTTL)
	}
	close(e.loading)
	e.loading = nil
}

func (c *cache[K, V]) forget(key K) { c.entries.Remove(key) }
