package yamlfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A field that is left blank counts as not written, and so changes nothing. For some fields that is a guess: a list of
// namespaces whose items are commented out may mean none, while no list means all. Two struct tags say so.
const (
	// needsValueTag makes a blank field an error, if no layer gives it a value.
	needsValueTag = "needsValue"
	// unlessTag names a field beside it whose value will do as well.
	unlessTag = "unless"
)

// blankPrefix starts the keys that note such a blank. The rest of the key lists the fields that can make up for it, and
// the value is the error. Like positions, these notes travel through merges.
const blankPrefix = "__blank "

func needsValue(field reflect.StructField) bool { return field.Tag.Get(needsValueTag) != "" }

// isLeftBlank reports whether a field counts as not written. A section with blank fields does count, since it holds their notes.
func isLeftBlank(value *yaml.Node, field reflect.StructField) bool {
	isSection := field.Type.Kind() == reflect.Struct && !needsValue(field)
	if isSection || field.Type == reflect.TypeFor[Raw]() {
		return isBlank(value)
	}
	return holdsOnlyBlanks(value)
}

// noteBlank leaves a note in the mapping at path if its blank field needs a value.
func (c converter) noteBlank(mapping map[string]any, field reflect.StructField, key, value *yaml.Node, path string) {
	if !needsValue(field) {
		return
	}
	outer := join(path, jsonName(field))
	inner := outer
	for value = target(value); value.Kind == yaml.MappingNode; value = target(value.Content[1]) {
		key = value.Content[0]
		inner = join(inner, key.Value)
	}
	names := jsonName(field) + " " + field.Tag.Get(unlessTag)
	mapping[blankPrefix+names] = fmt.Sprintf("%s: line %d: %s has no value; give it one, or remove %s to get its default",
		c.layer, key.Line, inner, outer)
}

// checkBlanks returns the first note in merged layers that no layer has made up for.
func checkBlanks(value any) error {
	children, _ := value.([]any)
	fields, _ := value.(map[string]any)
	isGiven := func(name string) bool { return fields[name] != nil }
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if names, isNote := strings.CutPrefix(key, blankPrefix); isNote && !slices.ContainsFunc(strings.Fields(names), isGiven) {
			return fmt.Errorf("%s", fields[key])
		}
		children = append(children, fields[key])
	}
	for _, child := range children {
		if err := checkBlanks(child); err != nil {
			return err
		}
	}
	return nil
}
