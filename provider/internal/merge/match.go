package merge

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// nameFields are where Kubernetes' APIs customarily put the name of a list's item, in order of preference.
// They serve only for items that the Schema's key leaves unpaired, as in a kind whose definition has no mergeKeys.
var nameFields = []string{"mountPath", "name", "groupName"}

// maxComparisons bounds the work that a long list with no key can cause. Beyond it, items are paired in order.
const maxComparisons = 10_000

// A matcher decides which items in the versions of one list are the same item. It goes by the Schema's key, then by
// name, and for items that have neither by what they hold.
type matcher struct {
	// key has no fields if the Schema gives none, or if some item lacks it.
	key ListKey
	// name is the first of nameFields that tells apart the items of every version, if any does.
	name string
}

func newMatcher(key ListKey, versions ...[]object) matcher {
	var m matcher
	if !slices.ContainsFunc(slices.Concat(versions...), key.isMissingFrom) {
		m.key = key
	}
	for _, field := range nameFields {
		if !slices.ContainsFunc(versions, func(items []object) bool { return !hasUniqueText(items, field) }) {
			m.name = field
			break
		}
	}
	return m
}

func hasUniqueText(items []object, field string) bool {
	seen := make(map[string]bool, len(items))
	for _, item := range items {
		text, _ := item[field].(string)
		if text == "" || seen[text] {
			return false
		}
		seen[text] = true
	}
	return true
}

func (m matcher) hasKey() bool { return len(m.key.Fields) > 0 || m.name != "" }

// pairEdited pairs the items of a list with those of the version that it was edited from.
func (m matcher) pairEdited(from, to []object) pairing {
	p := newPairing(from, to)
	m.pairByKeys(p)
	// Under a key that is a name, an item with another name is another item.
	mayBeRenamed := len(m.key.Fields) == 0 || m.key.Editable
	if m.name == "" && mayBeRenamed {
		p.pairMostAlike()
	}
	return p
}

// pairStored pairs the items of a list with those of the version that a server made of it. Servers and operators
// change items where they stand, so without a key the position says more than the content.
func (m matcher) pairStored(from, to []object) pairing {
	if m.hasKey() || len(from) != len(to) {
		return m.pairEdited(from, to)
	}
	p := newPairing(from, to)
	p.pairInOrder()
	return p
}

// pairByKeys tries the strictest comparison first, because a key may repeat, as the name of an env variable can.
func (m matcher) pairByKeys(p pairing) {
	if m.name == "" {
		p.pairEqual(func(item object) string { return jsonText(item) })
	} else {
		p.pairEqual(ListKey{Fields: append([]string{m.name}, m.key.Fields...)}.of)
	}
	if len(m.key.Fields) > 0 {
		p.pairEqual(m.key.of)
	}
	if m.name != "" {
		p.pairEqual(ListKey{Fields: []string{m.name}}.of)
	}
}

// A pairing gives items of one list a partner each in another. Every method pairs only those that are not done yet.
type pairing struct {
	from, to         []object
	fromDone, toDone []bool
	// partner leads from an index in from to one in to.
	partner map[int]int
}

func newPairing(from, to []object) pairing {
	return pairing{from, to, make([]bool, len(from)), make([]bool, len(to)), map[int]int{}}
}

func (p pairing) pair(i, j int) {
	if !p.fromDone[i] && !p.toDone[j] {
		p.partner[i] = j
		p.fromDone[i], p.toDone[j] = true, true
	}
}

func unpaired(done []bool) (indexes []int) {
	for i, isDone := range done {
		if !isDone {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// pairEqual pairs items with the same identity. Where several have it, one that has not moved comes first.
func (p pairing) pairEqual(identity func(object) string) {
	if len(p.from) == len(p.to) {
		for _, i := range unpaired(p.fromDone) {
			if identity(p.from[i]) == identity(p.to[i]) {
				p.pair(i, i)
			}
		}
	}
	waiting := map[string][]int{}
	for _, j := range unpaired(p.toDone) {
		id := identity(p.to[j])
		waiting[id] = append(waiting[id], j)
	}
	for _, i := range unpaired(p.fromDone) {
		if id := identity(p.from[i]); len(waiting[id]) > 0 {
			p.pair(i, waiting[id][0])
			waiting[id] = waiting[id][1:]
		}
	}
}

func (p pairing) pairInOrder() {
	from, to := unpaired(p.fromDone), unpaired(p.toDone)
	for n := range min(len(from), len(to)) {
		p.pair(from[n], to[n])
	}
}

// pairMostAlike pairs the items that have the most in common first, and those that are equally alike in order.
func (p pairing) pairMostAlike() {
	from, to := unpaired(p.fromDone), unpaired(p.toDone)
	if len(from)*len(to) > maxComparisons {
		p.pairInOrder()
		return
	}
	type candidate struct {
		i, j     int
		likeness float64
	}
	var candidates []candidate
	for _, i := range from {
		for _, j := range to {
			candidates = append(candidates, candidate{i, j, likeness(p.from[i], p.to[j])})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.likeness, a.likeness) })
	for _, c := range candidates {
		// Items with nothing in common are one item that was edited only if the list kept its length.
		if c.likeness > 0 || len(p.from) == len(p.to) {
			p.pair(c.i, c.j)
		}
	}
}

// likeness is the share of a's text that b has in the same places, from 0 to 1. Numbers and booleans do not count:
// they are what scaling changes, and they say little about which item holds them.
func likeness(a, b any) float64 {
	var sum float64
	switch a := a.(type) {
	case string:
		if a == b {
			return 1
		}
	case object:
		other, _ := b.(object)
		// The order is fixed so that rounding never decides between two equal sums.
		for _, name := range slices.Sorted(maps.Keys(a)) {
			sum += likeness(a[name], other[name]) / float64(len(a))
		}
	case []any:
		other, _ := b.([]any)
		for i := range min(len(a), len(other)) {
			sum += likeness(a[i], other[i]) / float64(len(a))
		}
	}
	return sum
}

func jsonText(value any) string {
	data, _ := json.Marshal(value) // It was decoded from JSON, so it encodes.
	return string(data)
}
