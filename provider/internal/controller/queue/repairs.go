package queue

import (
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

const (
	// freeRepairs may follow each other at once, as when a person tries something again.
	freeRepairs = 3
	// repairedObjects bounds what is remembered. An object that was never repaired takes no room.
	repairedObjects = 4096
)

// Repairs paces the writes that undo somebody else's, so that a controller which keeps changing an object starts no fight.
type Repairs[K comparable] struct {
	interval time.Duration
	limiters *lru.Cache
}

// NewRepairs allows each object a few repairs at once, and then one in each interval.
func NewRepairs[K comparable](interval time.Duration) Repairs[K] {
	return Repairs[K]{interval: interval, limiters: lru.New(repairedObjects)}
}

// Wait returns how long the next repair of an object must wait.
func (r Repairs[K]) Wait(key K) time.Duration {
	limiter, found := r.limiters.Get(key)
	if !found {
		return 0
	}
	return max(0, time.Duration((1-limiter.(*rate.Limiter).Tokens())*float64(r.interval)))
}

// Note counts a repair that has been made.
func (r Repairs[K]) Note(key K) {
	limiter, found := r.limiters.Get(key)
	if !found {
		limiter = rate.NewLimiter(rate.Every(r.interval), freeRepairs)
		r.limiters.Add(key, limiter)
	}
	limiter.(*rate.Limiter).Allow()
}
