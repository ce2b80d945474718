package merge

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Directive is the key of "$patch: delete" and "$patch: replace".
const Directive = "$patch"

const (
	deleteDirective  = "delete"
	replaceDirective = "replace"
	// every, as an item's key, stands for each item that the list has.
	every = "*"
	// identityField is the one key that the library merges by. It is set on items for the length of a merge, which lets a
	// key have several fields, be left out, or repeat, none of which the library allows.
	identityField = "__identity"
)

// Patch applies a strategic merge patch. Items that are there keep their order. It alters neither argument.
func Patch(original, patch map[string]any, schema Schema) (map[string]any, error) {
	original, patch = runtime.DeepCopyJSON(original), runtime.DeepCopyJSON(patch)
	if original == nil {
		original = map[string]any{}
	}
	if err := align(original, patch, schema); err != nil {
		return nil, err
	}
	merged, err := strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(original, patch, patchMeta{schema})
	if err != nil {
		return nil, err
	}
	forgetIdentities(map[string]any(merged))
	return merged, nil
}

// patchMeta is a Schema as the library takes it.
type patchMeta struct{ Schema }

func (patchMeta) Name() string { return "object" }

func (m patchMeta) LookupPatchMetadataForStruct(name string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	child, _ := m.Field(name)
	return patchMeta{child}, strategicpatch.PatchMeta{}, nil
}

func (m patchMeta) LookupPatchMetadataForSlice(name string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	var meta strategicpatch.PatchMeta
	child, key := m.Field(name)
	if len(key.Fields) > 0 {
		meta.SetPatchStrategies([]string{"merge"})
		meta.SetPatchMergeKey(identityField)
	}
	return patchMeta{child}, meta, nil
}

// align prepares both sides for the library. It also carries out the directives, because the library drops them
// where the original lacks the field.
func align(original, patch map[string]any, schema Schema) error {
	switch directive := patch[Directive]; directive {
	case nil:
	case replaceDirective:
		clear(original)
		delete(patch, Directive)
	default:
		return fmt.Errorf("%s: %v makes no sense here; it is delete or replace", Directive, directive)
	}
	for name, value := range patch {
		child, key := schema.Field(name)
		var err error
		switch value := value.(type) {
		case map[string]any:
			old, _ := original[name].(map[string]any)
			switch {
			case value[Directive] == deleteDirective:
				patch[name] = nil
			case old == nil:
				err = align(object{}, value, child)
			default:
				err = align(old, value, child)
			}
		case []any:
			old, _ := original[name].([]any)
			var aligned []any
			old, aligned, err = alignList(old, value, child, key)
			original[name], patch[name] = old, aligned
			if len(old) == 0 {
				delete(original, name)
			}
			if len(aligned) == 0 && len(value) > 0 {
				patch[name] = nil
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// alignList returns a patch that names every item, in the order that the result must have.
func alignList(original, patch []any, schema Schema, key ListKey) (kept, aligned []any, err error) {
	if len(patch) == 0 || slices.ContainsFunc(patch, key.replacesList) {
		original = nil
		patch = slices.DeleteFunc(patch, key.replacesList)
	}
	if len(key.Fields) == 0 {
		if slices.ContainsFunc(patch, hasDirective) {
			return nil, nil, fmt.Errorf("its items have no key, so %s cannot pick one; replace the list, or use a JSON Patch", Directive)
		}
		return original, patch, nil
	}
	olds, err := objects(original)
	if err != nil {
		return nil, nil, err
	}
	items, err := objects(patch)
	if err != nil {
		return nil, nil, err
	}
	changes, added, err := splitPatch(olds, items, schema, key)
	if err != nil {
		return nil, nil, err
	}
	for i, old := range olds {
		change := changes[i]
		if change == nil {
			change = object{}
		}
		if change[Directive] == deleteDirective {
			continue
		}
		if err := align(old, change, schema); err != nil {
			return nil, nil, err
		}
		old[identityField], change[identityField] = fmt.Sprint(i), fmt.Sprint(i)
		kept = append(kept, old)
		aligned = append(aligned, change)
	}
	if key.NewFirst {
		return kept, append(added, aligned...), nil
	}
	return kept, append(aligned, added...), nil
}

// splitPatch sorts the items of a patch into a change for each of olds, which may be nil, and the items to add.
func splitPatch(olds, items []object, schema Schema, key ListKey) (changes []object, added []any, err error) {
	changes, added = make([]object, len(olds)), []any{}
	for _, item := range items {
		isNew := item[Directive] != deleteDirective && !key.isEvery(item)
		for i, old := range olds {
			if !key.picks(item, old) {
				continue
			}
			if changes[i] != nil {
				return nil, nil, fmt.Errorf("two items of the patch are about item %d; put one in a patch of its own", i)
			}
			changes[i] = key.changeTo(old, item)
			isNew = false
		}
		if isNew {
			if err := align(object{}, item, schema); err != nil {
				return nil, nil, err
			}
			item[identityField] = fmt.Sprint("new ", len(added))
			added = append(added, item)
		}
	}
	return changes, added, nil
}

func hasDirective(item any) bool {
	fields, _ := item.(object)
	return fields[Directive] != nil
}

func objects(list []any) ([]map[string]any, error) {
	items := make([]map[string]any, len(list))
	for i, item := range list {
		var ok bool
		if items[i], ok = item.(map[string]any); !ok {
			return nil, fmt.Errorf("item %d is not a mapping", i)
		}
	}
	return items, nil
}

// givenIn returns the fields of the key that an item of a patch sets.
func (k ListKey) givenIn(item object) []string {
	return slices.DeleteFunc(slices.Clone(k.Fields), func(field string) bool { return item[field] == nil })
}

// replacesList reports whether an item of a patch is "$patch: replace" with no key, which is about the whole list.
func (k ListKey) replacesList(item any) bool {
	fields, _ := item.(object)
	return fields[Directive] == replaceDirective && len(k.givenIn(fields)) == 0
}

func (k ListKey) isEvery(item object) bool {
	return len(k.Fields) == 1 && item[k.Fields[0]] == every
}

// picks reports whether an item of a patch is about an item of the original. A deletion may leave parts of the key out.
func (k ListKey) picks(item, old object) bool {
	if k.isEvery(item) {
		return true
	}
	given := k.givenIn(item)
	compared := k.Fields
	if item[Directive] == deleteDirective {
		compared = given
	}
	differs := func(field string) bool { return !reflect.DeepEqual(item[field], old[field]) }
	return len(given) > 0 && !slices.ContainsFunc(compared, differs)
}

// changeTo returns an item of a patch as a change to old.
func (k ListKey) changeTo(old, item map[string]any) map[string]any {
	change := runtime.DeepCopyJSON(item)
	if k.isEvery(item) {
		change[k.Fields[0]] = old[k.Fields[0]]
	}
	return change
}

func forgetIdentities(value any) {
	switch value := value.(type) {
	case map[string]any:
		delete(value, identityField)
		for _, child := range value {
			forgetIdentities(child)
		}
	case []any:
		for _, child := range value {
			forgetIdentities(child)
		}
	}
}
