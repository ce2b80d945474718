package sandbox

import "sync"

// onceEach computes a value once per key. Callers of one key wait for the first; other keys do not.
type onceEach[V any] struct{ results sync.Map }

func (o *onceEach[V]) do(key string, compute func() (V, error)) (V, error) {
	result, _ := o.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (V, error))()
}
