package cluster

import "k8s.io/apimachinery/pkg/types"

// A guest is an object that a Cache holds although its watch does not cover it, such as a pod that is yet to be bound.
// When the watch comes to report it, its readers see one more change, and no object that goes and comes back.

// Invite adds or updates a guest that Transform has seen. It never replaces what the watch has brought.
func (c *Cache[T]) Invite(guest T) {
	c.putIf(c.entryOf(guest), false, func(held *Entry[T]) bool { return held.isGuest })
}

// Dismiss removes the guest of this name and UID, if the cache holds that.
func (c *Cache[T]) Dismiss(key types.NamespacedName, uid types.UID) {
	c.removeIf(key, func(held *Entry[T]) bool { return held.UID == uid && held.isGuest })
}
