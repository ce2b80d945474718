package merge

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A Change is one place at which two versions of an object differ.
type Change struct {
	// Path holds the names of fields. The item of a list is its name or its index, in brackets.
	Path []string
	// Before and After are nil in the version that lacks the place.
	Before, After any
}

// Where returns the path as a user would write it.
func (c Change) Where() string { return strings.ReplaceAll(strings.Join(c.Path, "."), ".[", "[") }

// ID is the same for two changes that put the same value in the same place.
func (c Change) ID() string { return jsonText([]any{c.Path, c.After}) }

// Changes returns the smallest differences between two versions that can be applied apart, in a stable order.
func Changes(before, after map[string]any) (changes []Change) {
	picker(func(c Change) bool {
		changes = append(changes, c)
		return false
	}).fields(nil, before, after)
	return changes
}

// Apply returns before with some of its Changes to after. The result shares memory with both.
func Apply(before, after map[string]any, changes []Change) map[string]any {
	wanted := sets.New[string]()
	for _, c := range changes {
		wanted.Insert(c.ID())
	}
	return picker(func(c Change) bool { return wanted.Has(c.ID()) }).fields(nil, before, after)
}

// A picker says which changes to take. Its methods walk two versions, and return the first with those taken.
type picker func(Change) bool

func (takes picker) value(path []string, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return before
	}
	if was, now, ok := both[object](before, after); ok && len(was)+len(now) > 0 {
		return unlessEither(takes.fields(path, was, now), was, now, before, after)
	}
	if was, now, ok := both[[]any](before, after); ok && len(was)+len(now) > 0 {
		if items, paired := takes.items(path, was, now); paired {
			return unlessEither(items, was, now, before, after)
		}
	}
	return takes.whole(path, before, after)
}

func (takes picker) whole(path []string, before, after any) any {
	if takes(Change{path, before, after}) {
		return after
	}
	return before
}

// both reports whether two values are each of one type, or missing.
func both[T any](before, after any) (was, now T, ok bool) {
	was, wasOne := before.(T)
	now, isOne := after.(T)
	return was, now, (wasOne || before == nil) && (isOne || after == nil)
}

// unlessEither keeps a map or a list missing, and not empty, if it is missing in the version that it has come to equal.
func unlessEither[T object | []any](picked, was, now T, before, after any) any {
	switch {
	case len(picked) > 0:
		return picked
	case len(was) == 0:
		return before
	case len(now) == 0:
		return after
	default:
		return picked
	}
}

func (takes picker) fields(path []string, before, after object) object {
	picked := object{}
	for _, name := range slices.Sorted(maps.Keys(sets.KeySet(before).Union(sets.KeySet(after)))) {
		if value := takes.value(slices.Concat(path, []string{name}), before[name], after[name]); value != nil {
			picked[name] = value
		}
	}
	return picked
}

// items is false for lists whose items cannot be told apart, or have changed places. Those are one change.
func (takes picker) items(path []string, before, after []any) (picked []any, paired bool) {
	was, now, paired := itemNames(before, after)
	if !paired {
		return nil, false
	}
	picked = []any{}
	for i, name := range was {
		at := slices.Concat(path, []string{name})
		if j := slices.Index(now, name); j >= 0 {
			picked = append(picked, takes.value(at, before[i], after[j]))
		} else if kept := takes.whole(at, before[i], nil); kept != nil {
			picked = append(picked, kept)
		}
	}
	for j, name := range now {
		if !slices.Contains(was, name) && takes(Change{Path: slices.Concat(path, []string{name}), After: after[j]}) {
			picked = slices.Insert(picked, min(j, len(picked)), after[j])
		}
	}
	return picked, true
}

// itemNames returns what stands for each item in a Path. Items without names go by their index, if neither list has more.
func itemNames(before, after []any) (was, now []string, paired bool) {
	items, err := objects(slices.Concat(before, after))
	if err != nil {
		return nil, nil, false
	}
	field := newMatcher(ListKey{}, items[:len(before)], items[len(before):]).name
	if field == "" && len(before) != len(after) {
		return nil, nil, false
	}
	names := make([]string, len(items))
	for i, item := range items {
		if field == "" {
			names[i] = fmt.Sprintf("[%d]", i%len(before))
		} else {
			names[i] = fmt.Sprintf("[%s]", item[field])
		}
	}
	was, now = names[:len(before)], names[len(before):]
	return was, now, slices.Equal(alsoIn(was, now), alsoIn(now, was))
}

func alsoIn(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(others, name) })
}
