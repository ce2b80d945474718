package services

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// heldNames remembers, until any Service changes, which of a place's host Services have a copy or a namesake on the remote.
// Follow runs for each change of each workload's status, and has nothing to say of the others.
type heldNames struct {
	mu      sync.Mutex
	byPlace map[place][]*corev1.Service
}

// get calls find if it has no answer. It holds the lock meanwhile, so that no answer from before a change outlasts forget.
func (h *heldNames) get(p place, find func() []*corev1.Service) []*corev1.Service {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byPlace == nil {
		h.byPlace = map[place][]*corev1.Service{}
	}
	if _, known := h.byPlace[p]; !known {
		h.byPlace[p] = find()
	}
	return slices.Clone(h.byPlace[p])
}

func (h *heldNames) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byPlace = nil
}

func (c *Controller) heldIn(p place) []*corev1.Service {
	return c.held.get(p, func() []*corev1.Service {
		return slices.DeleteFunc(c.sources.Indexed(p.host), func(source *corev1.Service) bool {
			return c.look(placedName{p, source.Name}).isEmpty()
		})
	})
}
