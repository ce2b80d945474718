package cluster

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Cache is a cache of one resource, fed by a client-go reflector for each namespace that is started.
//
// It stands in for an informer because farnode needs what those lack: it says why a namespace
// cannot be read, holds only the objects that matter, takes in farnode's own writes at once, and
// notices a silent watch. Its objects are shared and must not be changed.
type Cache[T Object] struct {
	options CacheOptions[T]

	mu       sync.RWMutex
	objects  map[types.NamespacedName]T
	index    map[string]sets.Set[types.NamespacedName]
	feeds    map[string]*feed[T]
	onChange []func(object T, gone bool)
	onState  []func()
}

// CacheOptions configure a Cache.
type CacheOptions[T Object] struct {
	Source         Source
	Labels, Fields string
	// Transform may trim an object, and says whether to hold it. Nil holds all, without their managed fields.
	Transform func(T) bool
	// Index returns the keys under which Indexed finds an object.
	Index func(T) []string
	// LongWatch renews the watch every few minutes, where noticing a silent one is not worth more requests.
	LongWatch bool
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
		options.Transform = func(object T) bool { object.SetManagedFields(nil); return true }
	}
	if options.Index == nil {
		options.Index = func(T) []string { return nil }
	}
	return &Cache[T]{
		options: options, objects: map[types.NamespacedName]T{},
		index: map[string]sets.Set[types.NamespacedName]{}, feeds: map[string]*feed[T]{},
	}
}

// Key returns an object's namespace and name.
func Key(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// OnChange adds a function that hears of each object after the cache has it. Call it before Start.
func (w *Cache[T]) OnChange(f func(object T, gone bool)) { w.onChange = append(w.onChange, f) }

// OnState adds a function that hears when any namespace's State changes. Call it before Start.
func (w *Cache[T]) OnState(f func()) { w.onState = append(w.onState, f) }

// Start follows a namespace, or all of them, until ctx ends or Stop. It does nothing the second time.
func (w *Cache[T]) Start(ctx context.Context, namespace string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.feeds[namespace] == nil {
		w.feeds[namespace] = startFeed(ctx, w, namespace)
	}
}

// Stop ends the watch of a namespace and forgets its objects.
func (w *Cache[T]) Stop(namespace string) {
	w.mu.Lock()
	f := w.feeds[namespace]
	delete(w.feeds, namespace)
	w.mu.Unlock()
	if f != nil {
		f.stop()
		w.replace(namespace, nil)
	}
}

// State returns the state of whichever watch covers a namespace. It is Pending if none does.
func (w *Cache[T]) State(namespace string) State {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, scope := range []string{namespace, metav1.NamespaceAll} {
		if f := w.feeds[scope]; f != nil {
			return f.state
		}
	}
	return State{}
}

// Get returns an object, or nil.
func (w *Cache[T]) Get(key types.NamespacedName) T {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.objects[key]
}

// List returns all objects.
func (w *Cache[T]) List() []T {
	w.mu.RLock()
	defer w.mu.RUnlock()
	list := make([]T, 0, len(w.objects))
	for _, object := range w.objects {
		list = append(list, object)
	}
	return list
}

// Indexed returns the objects that Index put under a key.
func (w *Cache[T]) Indexed(indexKey string) []T {
	w.mu.RLock()
	defer w.mu.RUnlock()
	list := make([]T, 0, len(w.index[indexKey]))
	for key := range w.index[indexKey] {
		list = append(list, w.objects[key])
	}
	return list
}

// Count returns how many objects Indexed would.
func (w *Cache[T]) Count(indexKey string) int {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return len(w.index[indexKey])
}

// Observe takes in the reply to a request, so that the next read does not predate it. It adds
// nothing new, because the watch may already have reported that object's end.
func (w *Cache[T]) Observe(object T) T {
	if w.options.Transform(object) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if held, ok := w.objects[Key(object)]; ok && isOlder(held, object) {
			w.store(object)
		}
	}
	return object
}

// Forget drops an object that farnode has just deleted.
func (w *Cache[T]) Forget(object T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if held, ok := w.objects[Key(object)]; ok && held.GetUID() == object.GetUID() {
		w.drop(Key(object))
	}
}

func isOlder(a, b metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return a.GetUID() == b.GetUID() && err == nil && order < 0
}

// reuse returns the cache's own object if it is the same, so that a second list does not double the memory.
func (w *Cache[T]) reuse(listed T) T {
	var none T
	if held := w.Get(Key(listed)); held != none && held.GetResourceVersion() == listed.GetResourceVersion() && equality.Semantic.DeepEqual(held, listed) {
		return held
	}
	return listed
}

// put takes an object that Transform has seen. A list overrules the cache, as versions go back when etcd is restored.
func (w *Cache[T]) put(object T, listed bool) {
	w.mu.Lock()
	old, had := w.objects[Key(object)]
	if !listed && had && isOlder(object, old) {
		object = old
	}
	w.store(object)
	w.mu.Unlock()
	if had && old.GetUID() != object.GetUID() {
		w.notify(old, true)
	}
	w.notify(object, false)
}

func (w *Cache[T]) remove(key types.NamespacedName) {
	w.mu.Lock()
	old, had := w.objects[key]
	w.drop(key)
	w.mu.Unlock()
	if had {
		w.notify(old, true)
	}
}

func (w *Cache[T]) replace(namespace string, objects []T) {
	listed := sets.New[types.NamespacedName]()
	for _, object := range objects {
		listed.Insert(Key(object))
		w.put(object, true)
	}
	for _, object := range w.List() {
		if key := Key(object); !listed.Has(key) && (namespace == metav1.NamespaceAll || namespace == key.Namespace) {
			w.remove(key)
		}
	}
}

func (w *Cache[T]) store(object T) {
	key := Key(object)
	w.drop(key)
	w.objects[key] = object
	for _, indexKey := range w.options.Index(object) {
		if w.index[indexKey] == nil {
			w.index[indexKey] = sets.New[types.NamespacedName]()
		}
		w.index[indexKey].Insert(key)
	}
}

func (w *Cache[T]) drop(key types.NamespacedName) {
	old, had := w.objects[key]
	if !had {
		return
	}
	delete(w.objects, key)
	for _, indexKey := range w.options.Index(old) {
		if w.index[indexKey].Delete(key).Len() == 0 {
			delete(w.index, indexKey)
		}
	}
}

func (w *Cache[T]) notify(object T, gone bool) {
	for _, f := range w.onChange {
		f(object, gone)
	}
}
