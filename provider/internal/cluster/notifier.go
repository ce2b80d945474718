package cluster

import (
	"context"
	"slices"
	"sync"
)

// Notifier tells the controllers of a term about changes in something that outlives the term. Its zero value is ready.
type Notifier[T any] struct {
	mu sync.Mutex
	// subscribers is replaced and never changed, so that Notify holds no lock while it calls them.
	subscribers []*func(T)
}

// Subscribe adds a function that hears of each change until ctx ends. It must not block.
func (n *Notifier[T]) Subscribe(ctx context.Context, f func(T)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.subscribers = append(slices.Clone(n.subscribers), &f)
	context.AfterFunc(ctx, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.subscribers = slices.DeleteFunc(slices.Clone(n.subscribers), func(other *func(T)) bool { return other == &f })
	})
}

// Notify calls every subscriber.
func (n *Notifier[T]) Notify(change T) {
	n.mu.Lock()
	subscribers := n.subscribers
	n.mu.Unlock()
	for _, f := range subscribers {
		(*f)(change)
	}
}
