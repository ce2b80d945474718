package queue

import "container/list"

// followUps is how many keys of work under way go ahead of each new one. A new workload brings
// several, so with fewer they would pile up. With no bound, a busy remote could keep new work out.
const followUps = 8

// A Flow is where a key waits. Keys of one flow keep their order.
type Flow struct {
	// Namespace takes turns with the others.
	Namespace string
	// New work mostly yields to work that is under way.
	New bool
	// Retry work was begun and has to be tried again. It takes turns with the work under way, and so waits behind neither.
	Retry bool
}

// fair is the order of a work queue, which guards it with its own lock.
type fair[K comparable] struct {
	flowOf func(K) Flow
	lines  map[Flow]*line
	places map[K]place
	// fresh and underWay hold each *line that has keys, in the order of their turns.
	fresh, underWay list.List
	sinceFresh      int
}

type line struct {
	flow Flow
	keys list.List
	turn *list.Element
}

type place struct {
	*line
	key *list.Element
}

func newFair[K comparable](flowOf func(K) Flow) *fair[K] {
	return &fair[K]{flowOf: flowOf, lines: map[Flow]*line{}, places: map[K]place{}}
}

func (f *fair[K]) Len() int { return len(f.places) }

func (f *fair[K]) Push(key K) { f.enter(key, f.flowOf(key)) }

// Touch moves a key that has changed flows while it waited.
func (f *fair[K]) Touch(key K) {
	if flow := f.flowOf(key); flow != f.places[key].flow {
		f.leave(key)
		f.enter(key, flow)
	}
}

func (f *fair[K]) Pop() K {
	turns := &f.underWay
	if f.sinceFresh++; f.fresh.Len() > 0 && (f.underWay.Len() == 0 || f.sinceFresh > followUps) {
		turns, f.sinceFresh = &f.fresh, 0
	}
	next := turns.Front().Value.(*line)
	turns.MoveToBack(next.turn)
	key := next.keys.Front().Value.(K)
	f.leave(key)
	return key
}

func (f *fair[K]) turns(flow Flow) *list.List {
	if flow.New {
		return &f.fresh
	}
	return &f.underWay
}

func (f *fair[K]) enter(key K, flow Flow) {
	l := f.lines[flow]
	if l == nil {
		l = &line{flow: flow}
		f.lines[flow], l.turn = l, f.turns(flow).PushBack(l)
	}
	f.places[key] = place{l, l.keys.PushBack(key)}
}

func (f *fair[K]) leave(key K) {
	p := f.places[key]
	delete(f.places, key)
	if p.keys.Remove(p.key); p.keys.Len() == 0 {
		f.turns(p.flow).Remove(p.turn)
		delete(f.lines, p.flow)
	}
}
