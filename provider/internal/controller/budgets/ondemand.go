package budgets

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// onDemand is a cache that watches a namespace only while some twin needs it.
type onDemand[T cluster.Object] struct {
	*cluster.Cache[T]
	lifetime context.Context

	// mu guards holders, and keeps a Start from overtaking a Stop. Stop waits for the cache's handlers, so those must not take it.
	mu      sync.Mutex
	holders map[string]sets.Set[types.NamespacedName]
}

func newOnDemand[T cluster.Object](ctx context.Context, options cluster.CacheOptions[T]) *onDemand[T] {
	return &onDemand[T]{Cache: cluster.NewCache(options), lifetime: ctx, holders: map[string]sets.Set[types.NamespacedName]{}}
}

// hold watches a namespace for a twin, and returns how far the cache of that can be trusted.
func (d *onDemand[T]) hold(namespace string, twin types.NamespacedName) cluster.State {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.holders[namespace] == nil {
		d.holders[namespace] = sets.New[types.NamespacedName]()
		d.Start(d.lifetime, namespace)
	}
	d.holders[namespace].Insert(twin)
	return d.State(namespace)
}

// release ends the watches that only this twin held.
func (d *onDemand[T]) release(twin types.NamespacedName) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for namespace, holders := range d.holders {
		if holders.Delete(twin).Len() == 0 {
			delete(d.holders, namespace)
			d.Stop(namespace)
		}
	}
}
