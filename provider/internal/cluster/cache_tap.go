package cluster

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Tap hears of all that a Cache's watch brings, whether or not the cache holds it. That spares the server a second watch.
type Tap[T Object] struct {
	// See is given each version of an object, which it must neither change nor keep, and reports whether to tell it of that object's end.
	See func(T) bool
	// Gone is called when the watch no longer shows an object.
	Gone func(types.UID)
}

// tapped is one watcher's account of what its Tap waits to hear of. Its methods do nothing without a Tap.
type tapped[T Object] struct {
	*Tap[T]
	awaited sets.Set[types.UID]
	// unlisted are the awaited that the list under way has yet to show.
	unlisted sets.Set[types.UID]
}

func (t *tapped[T]) see(object T) {
	if t.Tap == nil {
		return
	}
	t.unlisted.Delete(object.GetUID())
	if t.See(object) {
		t.awaited.Insert(object.GetUID())
	} else {
		t.awaited.Delete(object.GetUID())
	}
}

func (t *tapped[T]) gone(uid types.UID) {
	if t.awaited.Has(uid) {
		t.awaited.Delete(uid)
		t.Gone(uid)
	}
}

func (t *tapped[T]) beginList() { t.unlisted = t.awaited.Clone() }

func (t *tapped[T]) endList() {
	for uid := range t.unlisted {
		t.gone(uid)
	}
	t.unlisted = nil
}
