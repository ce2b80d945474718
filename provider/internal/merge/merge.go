// Package merge merges JSON values, with lists by key.
//
// Patch applies a patch that a person wrote: an overlay, or a layer of the config.
//
// Graft carries a change from one value over to another. It lets farnode edit a custom resource through Kubernetes' types without losing the fields that
// they lack, and update a copy without undoing what the remote added. Strategic merge cannot do
// either, since custom resources have no merge keys.
package merge

import (
	"maps"
	"reflect"
	"slices"
)

// listKeys are the fields that can identify a list's items, in order of preference.
var listKeys = []string{"mountPath", "name", "groupName"}

// Graft returns target with the change from before to after applied. It alters none of them,
// but the result shares memory with them.
func Graft(before, after, target map[string]any) map[string]any {
	result := make(map[string]any, len(target))
	maps.Copy(result, target)
	for key := range before {
		if _, kept := after[key]; !kept {
			delete(result, key)
		}
	}
	for key, value := range after {
		if !reflect.DeepEqual(before[key], value) {
			result[key] = graft(before[key], value, target[key])
		}
	}
	return result
}

func graft(before, after, target any) any {
	switch after := after.(type) {
	case map[string]any:
		if target, ok := target.(map[string]any); ok {
			before, _ := before.(map[string]any)
			return Graft(before, after, target)
		}
	case []any:
		if target, ok := target.([]any); ok {
			before, _ := before.([]any)
			return graftList(before, after, target)
		}
	}
	return after
}

func graftList(before, after, target []any) []any {
	for _, field := range listKeys {
		b, a, t := index(before, field), index(after, field), index(target, field)
		if b != nil && a != nil && t != nil {
			return graftByKey(field, b, a, t, after, target)
		}
	}
	result := slices.Clone(after)
	if len(before) == len(after) && len(after) == len(target) {
		for i := range result {
			result[i] = graftItem(before[i], after[i], target[i])
		}
		return result
	}
	// With nothing to identify items by, only what was appended to the target can be told apart.
	if len(target) > len(before) && reflect.DeepEqual(before, target[:len(before)]) {
		result = append(result, target[len(before):]...)
	}
	return result
}

func graftItem(before, after, target any) any {
	if reflect.DeepEqual(before, after) {
		return target
	}
	return graft(before, after, target)
}

// graftByKey keeps after's order, and puts the items that only target has back where they were.
func graftByKey(field string, b, a, t map[string]any, after, target []any) []any {
	result := make([]any, 0, len(after))
	for _, item := range after {
		key := keyOf(item, field)
		if merged := graftItem(b[key], item, t[key]); merged != nil {
			result = append(result, merged)
		}
	}
	for i, item := range target {
		if key := keyOf(item, field); b[key] == nil && a[key] == nil {
			result = slices.Insert(result, min(i, len(result)), item)
		}
	}
	return result
}

// index returns nil unless every item has a value of its own for field.
func index(list []any, field string) map[string]any {
	items := make(map[string]any, len(list))
	for _, item := range list {
		key := keyOf(item, field)
		if key == "" || items[key] != nil {
			return nil
		}
		items[key] = item
	}
	return items
}

func keyOf(item any, field string) string {
	fields, _ := item.(map[string]any)
	key, _ := fields[field].(string)
	return key
}
