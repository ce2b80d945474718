package cluster

import apierrors "k8s.io/apimachinery/pkg/api/errors"

// IsCurrent reports whether every watch that has been started is Synced, or is of a resource that is not served.
func (c *Cache[T]) IsCurrent() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, w := range c.watchers {
		if !w.state.Synced() && !apierrors.IsNotFound(w.state.Err) {
			return false
		}
	}
	return true
}
