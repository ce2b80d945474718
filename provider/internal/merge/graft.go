package merge

import (
	"maps"
	"reflect"
	"slices"
)

// Graft returns target with the change from before to after applied. It alters none of them,
// but the result shares memory with them.
func Graft(before, after, target map[string]any, schema Schema) map[string]any {
	result := make(map[string]any, len(target))
	maps.Copy(result, target)
	for name := range before {
		if _, kept := after[name]; !kept {
			delete(result, name)
		}
	}
	for name, value := range after {
		if !reflect.DeepEqual(before[name], value) {
			child, key := schema.Field(name)
			result[name] = graftValue(before[name], value, target[name], child, key)
		}
	}
	return result
}

func graftValue(before, after, target any, schema Schema, key ListKey) any {
	switch after := after.(type) {
	case map[string]any:
		if target, ok := target.(map[string]any); ok {
			before, _ := before.(map[string]any)
			return Graft(before, after, target, schema)
		}
	case []any:
		if target, ok := target.([]any); ok {
			before, _ := before.([]any)
			return graftList(before, after, target, schema, key)
		}
	}
	return after
}

func graftItem(before, after, target any, schema Schema) any {
	if reflect.DeepEqual(before, after) {
		return target
	}
	return graftValue(before, after, target, schema, ListKey{})
}

func graftList(before, after, target []any, schema Schema, key ListKey) []any {
	items, err := objects(slices.Concat(before, after, target))
	if err != nil {
		return graftPlainList(before, after, target, schema)
	}
	was, items := items[:len(before)], items[len(before):]
	now, theirs := items[:len(after)], items[len(after):]
	m := newMatcher(key, was, now, theirs)
	if before == nil && !m.hasKey() {
		// Nothing says which of the target's items are older forms of these, and keeping both would double them.
		return after
	}
	return graftObjects(was, now, theirs, schema, m)
}

// graftPlainList handles lists of values such as a command's arguments, where only the position has a meaning.
func graftPlainList(before, after, target []any, schema Schema) []any {
	result := slices.Clone(after)
	if len(before) == len(after) && len(after) == len(target) {
		for i := range result {
			result[i] = graftItem(before[i], after[i], target[i], schema)
		}
		return result
	}
	if len(target) > len(before) && reflect.DeepEqual(before, target[:len(before)]) {
		result = append(result, target[len(before):]...)
	}
	return result
}

// graftObjects keeps after's order, and puts the items that only target has back where they were.
func graftObjects(before, after, target []object, schema Schema, m matcher) []any {
	edited, stored := m.pairEdited(after, before), m.pairStored(before, target)

	// An item that is new on both sides is one item.
	added := newPairing(after, target)
	copy(added.fromDone, edited.fromDone)
	copy(added.toDone, stored.toDone)
	m.pairByKeys(added)

	result := make([]any, 0, len(after))
	for i, item := range after {
		var old, theirs any
		if b, existed := edited.partner[i]; existed {
			old = before[b]
			if t, kept := stored.partner[b]; kept {
				theirs = target[t]
			}
		} else if t, both := added.partner[i]; both {
			theirs = target[t]
		}
		// An unchanged item that the target has dropped stays out.
		if merged := graftItem(old, item, theirs, schema); merged != nil {
			result = append(result, merged)
		}
	}
	for i, item := range target {
		if added.toDone[i] {
			continue
		}
		at := min(i, len(result))
		// Unnamed items are often rules that apply in order, so those that were appended stay last.
		if appended := !slices.Contains(added.toDone[i:], true); appended && m.name == "" {
			at = len(result)
		}
		result = slices.Insert(result, at, any(item))
	}
	return result
}
