package cluster

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Get returns an object, or nil.
func (c *Cache[T]) Get(key types.NamespacedName) T { return c.Entry(key).Object() }

// Entry returns an object's, or nil.
func (c *Cache[T]) Entry(key types.NamespacedName) *Entry[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key]
}

// Entries returns those of all objects.
func (c *Cache[T]) Entries() []*Entry[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.AppendSeq(make([]*Entry[T], 0, len(c.entries)), maps.Values(c.entries))
}

// OldestFirst is Entries in the order of their creation.
func (c *Cache[T]) OldestFirst() []*Entry[T] {
	entries := c.Entries()
	slices.SortFunc(entries, func(a, b *Entry[T]) int { return cmp.Compare(a.Created, b.Created) })
	return entries
}

// All yields every object. Unlike List, it has only one packed pod decoded at a time.
func (c *Cache[T]) All() iter.Seq[T] { return objectsOf(c.Entries()) }

// List returns all objects.
func (c *Cache[T]) List() []T { return slices.Collect(c.All()) }

// IndexedEntries returns those of the objects that Index put under a key.
func (c *Cache[T]) IndexedEntries(indexKey string) []*Entry[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Clone(c.index[indexKey])
}

// Indexed returns the objects that Index put under a key.
func (c *Cache[T]) Indexed(indexKey string) []T {
	return slices.Collect(objectsOf(c.IndexedEntries(indexKey)))
}

// IndexKeys returns those under which there is an object.
func (c *Cache[T]) IndexKeys() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.index))
}

// Count returns how many objects Indexed would.
func (c *Cache[T]) Count(indexKey string) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.index[indexKey])
}

func objectsOf[T Object](entries []*Entry[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, e := range entries {
			if !yield(e.Object()) {
				return
			}
		}
	}
}
