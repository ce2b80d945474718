package yamlfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/merge"
)

const nullTag = "!!null"

// Open is embedded in a struct that ignores the fields it does not know.
type Open struct{}

// converter reads nodes. For a layer it has the file's name, takes $patch, and notes where each field stands.
type converter struct{ layer string }

// convert turns a node into the JSON value for type t. Going by the type keeps "007" a string
// where a string is wanted, and gives every error a line.
func (c converter) convert(node *yaml.Node, t reflect.Type, path string) (any, error) {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if node.Tag == nullTag {
		return nil, nil
	}
	if t == reflect.TypeFor[Raw]() {
		return convertRaw(node, path)
	}
	if custom, ok := reflect.New(t).Interface().(json.Unmarshaler); ok {
		return convertCustom(node, custom, path)
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return c.convertMapping(node, t, path)
	case reflect.Slice:
		return c.convertList(node, t.Elem(), path)
	default:
		value := reflect.New(t)
		if node.Decode(value.Interface()) != nil {
			return nil, errorAt(node, path, "want "+describe(t))
		}
		return value.Interface(), nil
	}
}

func convertCustom(node *yaml.Node, custom json.Unmarshaler, path string) (any, error) {
	if node.Kind != yaml.ScalarNode {
		return nil, errorAt(node, path, "want a single value")
	}
	quoted, err := json.Marshal(node.Value)
	if err == nil {
		err = custom.UnmarshalJSON(quoted)
	}
	if err != nil {
		return nil, errorAt(node, path, fmt.Sprintf("%q: %v", node.Value, err))
	}
	return node.Value, nil
}

func (c converter) convertList(node *yaml.Node, element reflect.Type, path string) (any, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, errorAt(node, path, "want a list, as in [a, b]")
	}
	list := make([]any, len(node.Content))
	for i, child := range node.Content {
		var err error
		if list[i], err = c.convert(child, element, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (c converter) convertMapping(node *yaml.Node, t reflect.Type, path string) (any, error) {
	var children map[string]yaml.Node
	if node.Kind != yaml.MappingNode || node.Decode(&children) != nil {
		return nil, errorAt(node, path, "want a mapping, as in key: value")
	}
	fields, open := fieldsOf(t)
	mapping := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(children)) {
		child := children[key]
		childType, known := fields[key]
		switch {
		case key == merge.Directive && c.layer != "":
			childType = reflect.TypeFor[string]()
		case t.Kind() == reflect.Map:
			childType = t.Elem()
		case !known && open:
			continue
		case !known:
			hint := spelling.Hint(key, slices.Sorted(maps.Keys(fields)))
			return nil, errorAt(keyNode(node, key), path, fmt.Sprintf("unknown field %q; %s", key, hint))
		}
		var err error
		if mapping[key], err = c.convert(&child, childType, strings.TrimPrefix(path+"."+key, ".")); err != nil {
			return nil, err
		}
		if known && c.layer != "" {
			mapping[positionPrefix+key] = fmt.Sprintf("%s: line %d", c.layer, keyNode(node, key).Line)
		}
	}
	return mapping, nil
}

func fieldsOf(t reflect.Type) (fields map[string]reflect.Type, open bool) {
	if t.Kind() != reflect.Struct {
		return nil, false
	}
	fields = map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		open = open || field.Type == reflect.TypeFor[Open]()
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields, open
}

func keyNode(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i]
		}
	}
	return mapping
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a single value"
	default:
		return "a whole number"
	}
}

func errorAt(node *yaml.Node, path, cause string) error {
	if path != "" {
		cause = path + ": " + cause
	}
	return fmt.Errorf("line %d: %s", node.Line, cause)
}
