package cluster

import "slices"

// index holds a cache's entries under further keys. Most keys have one entry, for which a set would take ten times the memory of a list.
type index[T Object] map[string][]*Entry[T]

// slot is an entry's place in the list of one key.
type slot struct {
	key string
	at  int
}

func slotsFor(keys []string) []slot {
	slots := make([]slot, 0, len(keys))
	for i, key := range keys {
		if !slices.Contains(keys[:i], key) {
			slots = append(slots, slot{key: key})
		}
	}
	return slots
}

func (x index[T]) add(e *Entry[T]) {
	for i, s := range e.slots {
		e.slots[i].at = len(x[s.key])
		x[s.key] = append(x[s.key], e)
	}
}

// remove moves the last of each list into the gap.
func (x index[T]) remove(e *Entry[T]) {
	for _, s := range e.slots {
		list := x[s.key]
		end := len(list) - 1
		last := list[end]
		last.slots[slices.Index(last.slots, slot{s.key, end})].at = s.at
		list[s.at], list[end] = last, nil
		if x[s.key] = list[:end]; end == 0 {
			delete(x, s.key)
		}
	}
}
