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
	objects  map[types.NamespacedName]T
	index    map[string]sets.Set[types.NamespacedName]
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
	if options.Index == nil {
		options.Index = func(T) []string { return nil }
	}
	if options.IsGuest == nil {
		options.IsGuest = func(T) bool { return false }
	}
	return &Cache[T]{
		options:  options,
		objects:  map[types.NamespacedName]T{},
		index:    map[string]sets.Set[types.NamespacedName]{},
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
		c.replace(namespace, nil)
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

// Get returns an object, or nil.
func (c *Cache[T]) Get(key types.NamespacedName) T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects[key]
}

// List returns all objects.
func (c *Cache[T]) List() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	list := make([]T, 0, len(c.objects))
	for _, object := range c.objects {
		list = append(list, object)
	}
	return list
}

// Indexed returns the objects that Index put under a key.
func (c *Cache[T]) Indexed(indexKey string) []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	list := make([]T, 0, len(c.index[indexKey]))
	for key := range c.index[indexKey] {
		list = append(list, c.objects[key])
	}
	return list
}

// Count returns how many objects Indexed would.
func (c *Cache[T]) Count(indexKey string) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.index[indexKey])
}

// Observe takes in the reply to a request, so that the next read does not predate it. It adds
// nothing new, because the watch may already have reported that object's end.
func (c *Cache[T]) Observe(object T) T {
	if c.options.Transform(object) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if held, ok := c.objects[Key(object)]; ok && isOlder(held, object) {
			c.storeLocked(object)
		}
	}
	return object
}

// Forget drops an object that farnode has just deleted.
func (c *Cache[T]) Forget(object T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held, ok := c.objects[Key(object)]; ok && held.GetUID() == object.GetUID() {
		c.dropLocked(Key(object))
	}
}

// isOlder reports whether a is an earlier version of the same object as b.
func isOlder(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && isBefore(a.GetResourceVersion(), b.GetResourceVersion())
}

// reuse returns the cache's own object if it is the same, so that a second list does not double the memory.
func (c *Cache[T]) reuse(listed T) T {
	var none T
	held := c.Get(Key(listed))
	sameVersion := held != none && held.GetResourceVersion() == listed.GetResourceVersion()
	if sameVersion && equality.Semantic.DeepEqual(held, listed) {
		return held
	}
	return listed
}

// put takes an object that Transform has seen. A list overrules the cache, as versions go back when etcd is restored.
func (c *Cache[T]) put(object T, listed bool) {
	c.mu.Lock()
	old, had := c.objects[Key(object)]
	outdated := had && isOlder(object, old)
	if outdated && !listed {
		object = old
	}
	c.storeLocked(object)
	c.mu.Unlock()
	if had && old.GetUID() != object.GetUID() {
		c.notify(old, true)
	}
	c.notify(object, false)
}

func (c *Cache[T]) remove(key types.NamespacedName) {
	c.removeIf(key, func(held T) bool { return !c.options.IsGuest(held) })
}

func (c *Cache[T]) removeIf(key types.NamespacedName, goes func(held T) bool) {
	c.mu.Lock()
	old, had := c.objects[key]
	if had = had && goes(old); had {
		c.dropLocked(key)
	}
	c.mu.Unlock()
	if had {
		c.notify(old, true)
	}
}

// replace makes the cache of a namespace hold exactly what a list returned.
func (c *Cache[T]) replace(namespace string, objects []T) {
	listed := sets.New[types.NamespacedName]()
	for _, object := range objects {
		listed.Insert(Key(object))
		c.put(object, true)
	}
	for _, object := range c.List() {
		key := Key(object)
		inScope := namespace == metav1.NamespaceAll || namespace == key.Namespace
		if inScope && !listed.Has(key) {
			c.remove(key)
		}
	}
}

func (c *Cache[T]) storeLocked(object T) {
	key := Key(object)
	c.dropLocked(key)
	c.objects[key] = object
	for _, indexKey := range c.options.Index(object) {
		if c.index[indexKey] == nil {
			c.index[indexKey] = sets.New[types.NamespacedName]()
		}
		c.index[indexKey].Insert(key)
	}
}

func (c *Cache[T]) dropLocked(key types.NamespacedName) {
	old, had := c.objects[key]
	if !had {
		return
	}
	delete(c.objects, key)
	for _, indexKey := range c.options.Index(old) {
		if c.index[indexKey].Delete(key).Len() == 0 {
			delete(c.index, indexKey)
		}
	}
}

func (c *Cache[T]) notify(object T, gone bool) {
	for _, f := range c.onChange {
		f(object, gone)
	}
}
