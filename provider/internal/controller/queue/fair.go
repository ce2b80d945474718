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
	flowOf    func(K) Flow
	queues    map[Flow]*flowQueue
	positions map[K]position
	// fresh and underWay hold each *flowQueue that has keys, in the order of their turns.
	fresh, underWay list.List
	// sinceFresh counts the keys that were taken since the last new one.
	sinceFresh int
}

// flowQueue holds the keys of one flow, oldest first.
type flowQueue struct {
	flow Flow
	keys list.List
	// turn is its element in fresh or underWay.
	turn *list.Element
}

// position is where a key waits.
type position struct {
	*flowQueue
	key *list.Element
}

func newFair[K comparable](flowOf func(K) Flow) *fair[K] {
	return &fair[K]{flowOf: flowOf, queues: map[Flow]*flowQueue{}, positions: map[K]position{}}
}

func (f *fair[K]) Len() int { return len(f.positions) }

func (f *fair[K]) Push(key K) { f.enter(key, f.flowOf(key)) }

// Touch moves a key that has changed flows while it waited.
func (f *fair[K]) Touch(key K) {
	if flow := f.flowOf(key); flow != f.positions[key].flow {
		f.leave(key)
		f.enter(key, flow)
	}
}

func (f *fair[K]) Pop() K {
	turns := &f.underWay
	f.sinceFresh++
	freshIsDue := f.underWay.Len() == 0 || f.sinceFresh > followUps
	if f.fresh.Len() > 0 && freshIsDue {
		turns = &f.fresh
		f.sinceFresh = 0
	}
	next := turns.Front().Value.(*flowQueue)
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
	q := f.queues[flow]
	if q == nil {
		q = &flowQueue{flow: flow}
		q.turn = f.turns(flow).PushBack(q)
		f.queues[flow] = q
	}
	f.positions[key] = position{q, q.keys.PushBack(key)}
}

func (f *fair[K]) leave(key K) {
	p := f.positions[key]
	delete(f.positions, key)
	p.keys.Remove(p.key)
	if p.keys.Len() == 0 {
		f.turns(p.flow).Remove(p.turn)
		delete(f.queues, p.flow)
	}
}
