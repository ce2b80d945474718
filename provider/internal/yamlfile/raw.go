package yamlfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/farnode/farnode/provider/internal/merge"
)

// Raw is a value of any shape, as YAML or JSON text. A file may give it in place or as a string.
// Layers never look inside it. Whatever is left blank in it counts as not written.
type Raw string

// Value returns what the text holds, as JSON would decode it, with no regard to the types of its fields.
func (r Raw) Value() (any, error) { return r.PatchFor(nil) }

// PatchFor is Value for a patch of something that has a schema, which decides what an unquoted value such as "no" is.
// A list is taken for a JSON Patch.
func (r Raw) PatchFor(schema merge.Schema) (any, error) {
	value, err := r.parse(&expansion{})
	if err != nil {
		return nil, err
	}
	if operations, isList := value.([]any); isList {
		return settleOperations(operations, schema)
	}
	return settle(value, place{schema: schema})
}

// parse returns the one document of the text, as untyped does.
func (r Raw) parse(aliases *expansion) (any, error) {
	roots, err := documents([]byte(r), aliases)
	switch {
	case err != nil || len(roots) == 0:
		return nil, err
	case len(roots) > 1:
		return nil, errors.New("it holds a second document; give each an entry of its own")
	}
	return untyped(roots[0], "")
}

// convertRaw gives the same text whichever way the value was written.
func (c converter) convertRaw(node *yaml.Node, path string) (any, error) {
	var value any
	var err error
	if node.Kind != yaml.ScalarNode {
		value, err = untyped(node, path)
	} else if value, err = Raw(node.Value).parse(c.aliases); err != nil {
		err = errorAt(node, path, err.Error())
	}
	var text strings.Builder
	writeFlow(&text, value)
	return text.String(), err
}

// convertAny reads a value of which nothing is known.
func convertAny(node *yaml.Node, path string) (any, error) {
	value, err := untyped(node, path)
	if err != nil {
		return nil, err
	}
	return settle(value, place{path: field.NewPath(path), name: path[strings.LastIndex(path, ".")+1:]})
}

// untyped returns what a node holds: maps, lists, text, nil, and unquoted for all other scalars. where is for errors.
func untyped(node *yaml.Node, where string) (any, error) {
	node = target(node)
	if err := checkText(node, where); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.MappingNode:
		return untypedMap(node, where)
	case yaml.SequenceNode:
		return untypedList(node, where)
	default:
		return untypedScalar(node, where)
	}
}

func untypedMap(node *yaml.Node, where string) (any, error) {
	entries, err := entriesOf(node, where)
	if err != nil {
		return nil, err
	}
	fields := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		child := entries[key]
		if holdsOnlyBlanks(&child) {
			continue
		}
		if fields[key], err = untyped(&child, where); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func untypedList(node *yaml.Node, where string) (any, error) {
	items := []any{}
	for _, child := range node.Content {
		if holdsOnlyBlanks(child) {
			continue
		}
		item, err := untyped(child, where)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// writeFlow writes what untyped returned as JSON would, except that unquoted values stay as they were typed.
func writeFlow(out *strings.Builder, value any) {
	separator := ""
	switch value := value.(type) {
	case map[string]any:
		out.WriteString("{")
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fmt.Fprintf(out, "%s%q:", separator, key)
			writeFlow(out, value[key])
			separator = ","
		}
		out.WriteString("}")
	case []any:
		out.WriteString("[")
		for _, item := range value {
			out.WriteString(separator)
			writeFlow(out, item)
			separator = ","
		}
		out.WriteString("]")
	case string:
		out.WriteString(strconv.Quote(value))
	case unquoted:
		out.WriteString(value.text)
	default:
		out.WriteString("null")
	}
}
