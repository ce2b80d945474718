package cluster

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Cache is a cache of one resource, filled by a client-go reflector for each namespace that is started.
//
// It stands in for an informer because farnode needs what those lack: it says why a namespace
// cannot be read, holds only the objects that matter, takes in farnode's own writes at once, and
// notices a silent watch. Its objects are shared and must not be changed.
type Cache[T Object] struct {
	options CacheOptions[T]

	// mu guards the three maps and the state of each watcher. No handler is called while it is held.
	mu       sync.RWMutex
	entries  map[types.NamespacedName]*Entry[T]
	index    index[T]
	watchers map[string]*watcher[T]

	onChange []func(object T, gone bool)
	onState  []func()
}

// CacheOptions configure a Cache.
type CacheOptions[T Object] struct {
	Source Source
	// Labels and Fields are selectors.
	Labels, Fields string
	// Transform may trim an object, and says whether to hold it. Nil holds all, without their managed fields.
	Transform func(T) bool
	// Pack chooses the form in which an object is held. Nil is Whole.
	Pack func(T) Content[T]
	// Tap may be nil.
	Tap *Tap[T]
	// Index returns the keys under which Indexed finds an object.
	Index func(T) []string
	// LongWatch renews the watch less often, where it is enough to notice a silent one within a minute.
	LongWatch bool
	// IsGuest picks the objects that the watch does not cover. Only Invite and Dismiss add and remove those.
	IsGuest func(T) bool
}

// State says how far the cache of a namespace can be trusted.
type State struct {
	// Listed says that it has been filled once.
	Listed bool
	// Err is why it is not being kept current.
	Err error
}

// Pending reports whether the first attempt to fill the cache is still to end.
func (s State) Pending() bool { return !s.Listed && s.Err == nil }

// Synced reports whether the cache is filled and current.
func (s State) Synced() bool { return s.Listed && s.Err == nil }

// NewCache returns a Cache with no namespace started.
func NewCache[T Object](options CacheOptions[T]) *Cache[T] {
	if options.Transform == nil {
		options.Transform = func(object T) bool {
			object.SetManagedFields(nil)
			return true
		}
	}
	if options.Pack == nil {
		options.Pack = Whole[T]
	}
	if options.Index == nil {
		options.Index = func(T) []string { return nil }
	}
	if options.IsGuest == nil {
		options.IsGuest = func(T) bool { return false }
	}
	return &Cache[T]{
		options:  options,
		entries:  map[types.NamespacedName]*Entry[T]{},
		index:    index[T]{},
		watchers: map[string]*watcher[T]{},
	}
}

// Key returns an object's namespace and name.
func Key(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// OnChange adds a function that is called with each object after the cache has it. Call it before Start.
func (c *Cache[T]) OnChange(f func(object T, gone bool)) { c.onChange = append(c.onChange, f) }

// OnState adds a function that is called when any namespace's State changes. Call it before Start.
func (c *Cache[T]) OnState(f func()) { c.onState = append(c.onState, f) }

// Start follows a namespace, or all of them, until ctx ends or Stop. It does nothing the second time.
func (c *Cache[T]) Start(ctx context.Context, namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watchers[namespace] == nil {
		c.watchers[namespace] = startWatcher(ctx, c, namespace)
	}
}

// Run follows a namespace, and returns once ctx has ended and no handler is running.
func (c *Cache[T]) Run(ctx context.Context, namespace string) {
	c.Start(ctx, namespace)
	<-ctx.Done()
	c.Stop(namespace)
}

// Stop ends the watch of a namespace and forgets its objects.
func (c *Cache[T]) Stop(namespace string) {
	c.mu.Lock()
	stopped := c.watchers[namespace]
	delete(c.watchers, namespace)
	c.mu.Unlock()
	if stopped != nil {
		stopped.stop()
		c.replace(namespace, nil, false)
	}
}

// State returns the state of whichever watch covers a namespace. It is Pending if none does.
func (c *Cache[T]) State(namespace string) State {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if covering := c.coveringLocked(namespace); covering != nil {
		return covering.state
	}
	return State{}
}

// IsFilling reports whether a watch covers a namespace, and is Pending. The OnState functions are called at the end of that.
func (c *Cache[T]) IsFilling(namespace string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	covering := c.coveringLocked(namespace)
	return covering != nil && covering.state.Pending()
}

// Version returns the resourceVersion up to which a namespace is known, or "".
func (c *Cache[T]) Version(namespace string) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if covering := c.coveringLocked(namespace); covering != nil {
		return covering.version
	}
	return ""
}

// HasPassed reports whether the watch has come as far as an object's version, so that a list only repeats it.
func (c *Cache[T]) HasPassed(object T) bool {
	version, known := object.GetResourceVersion(), c.Version(object.GetNamespace())
	return isBefore(version, known) || (known != "" && version == known)
}

func (c *Cache[T]) coveringLocked(namespace string) *watcher[T] {
	return cmp.Or(c.watchers[namespace], c.watchers[metav1.NamespaceAll])
}

// Observe takes in the reply to a request, so that the next read does not predate it. It adds
// nothing new, because the watch may already have reported that object's end.
func (c *Cache[T]) Observe(object T) T {
	if c.options.Transform(object) {
		reply := c.entryOf(object)
		c.mu.Lock()
		defer c.mu.Unlock()
		if held := c.entries[reply.Key]; held != nil && held.isOlder(reply) {
			c.storeLocked(reply)
		}
	}
	return object
}

// Forget drops an object that farnode has just deleted.
func (c *Cache[T]) Forget(object T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.entries[Key(object)]; held != nil && held.UID == object.GetUID() {
		c.dropLocked(held)
	}
}

// entryOf takes an object that Transform has seen.
func (c *Cache[T]) entryOf(object T) *Entry[T] {
	e := newEntry(object, c.options.Pack(object))
	e.isGuest, e.slots = c.options.IsGuest(object), slotsFor(c.options.Index(object))
	return e
}

// entryOfListed shares the content of an object that has not changed, so that a second list does not double the memory.
func (c *Cache[T]) entryOfListed(listed T) *Entry[T] {
	e := c.entryOf(listed)
	if held := c.Entry(e.Key); held != nil && held.version == e.version && equality.Semantic.DeepEqual(held.Object(), listed) {
		e.content = held.content
	}
	return e
}

// put takes in what the watch has brought. A list overrules the cache, as versions go back when etcd is restored.
func (c *Cache[T]) put(e *Entry[T], listed bool) {
	c.putIf(e, listed, func(*Entry[T]) bool { return true })
}

func (c *Cache[T]) putIf(e *Entry[T], listed bool, yields func(held *Entry[T]) bool) {
	c.mu.Lock()
	old := c.entries[e.Key]
	if old != nil && !yields(old) {
		c.mu.Unlock()
		return
	}
	if isOutdated := old != nil && e.isOlder(old); isOutdated && !listed {
		e = old
	}
	c.storeLocked(e)
	c.mu.Unlock()

	if old != nil && old.UID != e.UID {
		c.notify(old.Object(), true)
	}
	c.notify(e.Object(), false)
}

func (c *Cache[T]) remove(key types.NamespacedName) {
	c.removeIf(key, func(held *Entry[T]) bool { return !held.isGuest })
}

func (c *Cache[T]) removeIf(key types.NamespacedName, goes func(held *Entry[T]) bool) {
	c.mu.Lock()
	old := c.entries[key]
	went := old != nil && goes(old)
	if went {
		c.dropLocked(old)
	}
	c.mu.Unlock()
	if went {
		c.notify(old.Object(), true)
	}
}

// replace makes the cache of a namespace hold exactly what a list returned. areIn says that those have been put already.
func (c *Cache[T]) replace(namespace string, entries []*Entry[T], areIn bool) {
	listed := make(sets.Set[types.NamespacedName], len(entries))
	for _, e := range entries {
		listed.Insert(e.Key)
		if !areIn {
			c.put(e, true)
		}
	}
	for _, e := range c.Entries() {
		inScope := namespace == metav1.NamespaceAll || namespace == e.Key.Namespace
		if inScope && !listed.Has(e.Key) {
			c.remove(e.Key)
		}
	}
}

func (c *Cache[T]) storeLocked(e *Entry[T]) {
	if old := c.entries[e.Key]; old != nil {
		c.dropLocked(old)
	}
	c.entries[e.Key] = e
	c.index.add(e)
}

func (c *Cache[T]) dropLocked(held *Entry[T]) {
	delete(c.entries, held.Key)
	c.index.remove(held)
}

func (c *Cache[T]) notify(object T, gone bool) {
	for _, f := range c.onChange {
		f(object, gone)
	}
}
