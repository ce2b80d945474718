package yamlfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/merge"
)

// Open is embedded in a struct that ignores the fields it does not know, unless one looks like a slip for one of its own.
type Open struct{}

// converter reads nodes. For a layer it has the file's name, takes $patch, and notes where each field stands.
type converter struct {
	layer string
	// aliases go on being counted in a Raw that is given as a string.
	aliases *expansion
}

// convert turns a node into the JSON value for type t. Going by the type keeps "007" a string
// where a string is wanted, and gives every error a line.
func (c converter) convert(node *yaml.Node, t reflect.Type, path string) (any, error) {
	node = target(node)
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if node.Tag == nullTag {
		return nil, nil
	}
	if err := checkText(node, path); err != nil {
		return nil, err
	}
	if t == reflect.TypeFor[Raw]() {
		return c.convertRaw(node, path)
	}
	if t == reflect.TypeFor[intstr.IntOrString]() && node.Tag == intTag {
		t = reflect.TypeFor[int32]()
	}
	if custom, ok := reflect.New(t).Interface().(json.Unmarshaler); ok {
		return convertCustom(node, custom, path)
	}
	switch t.Kind() {
	case reflect.Struct:
		return c.convertStruct(node, t, path)
	case reflect.Map:
		return c.convertMap(node, t.Elem(), path)
	case reflect.Slice:
		return c.convertList(node, t.Elem(), path)
	case reflect.Interface:
		return convertAny(node, path)
	default:
		return convertScalar(node, t, path)
	}
}

func convertScalar(node *yaml.Node, t reflect.Type, path string) (any, error) {
	value := reflect.New(t)
	if node.Decode(value.Interface()) != nil {
		if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
			return nil, errorAt(node, path, "want "+describe(t)+", without quotes")
		}
		return nil, errorAt(node, path, "want "+describe(t))
	}
	// Kubernetes' users write a file's mode in octal, as in 0400.
	if isMode := strings.HasSuffix(path, ".mode") || strings.HasSuffix(path, ".defaultMode"); isMode && node.Tag == intTag {
		return value.Interface(), nil
	}
	// The library cuts 2.5 down to 2, and takes 010 for 8.
	typed, err := strconv.ParseFloat(node.Value, 64)
	if isDecimal := err == nil && value.Elem().CanInt(); isDecimal && typed != float64(value.Elem().Int()) {
		return nil, errorAt(node, path, "want a whole number, with no zero in front")
	}
	return value.Interface(), nil
}

func convertCustom(node *yaml.Node, custom json.Unmarshaler, path string) (any, error) {
	if node.Kind != yaml.ScalarNode {
		return nil, errorAt(node, path, "want a single value")
	}
	quoted, err := json.Marshal(node.Value)
	if err == nil {
		err = custom.UnmarshalJSON(quoted)
	}
	if _, isQuantity := custom.(*resource.Quantity); isQuantity && err != nil {
		return nil, errorAt(node, path, fmt.Sprintf("%q is not an amount as Kubernetes writes them, such as 2, 4M or 4Mi", node.Value))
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
	list := []any{}
	for i, child := range node.Content {
		if isBlank(child) {
			continue
		}
		where := fmt.Sprintf("%s[%d]", path, i)
		item, err := c.convert(child, element, where)
		if err != nil {
			return nil, err
		}
		if item == nil {
			return nil, errorAt(child, where, "an item cannot be null; remove it, or put it in quotes")
		}
		list = append(list, item)
	}
	return list, nil
}

func (c converter) convertMap(node *yaml.Node, element reflect.Type, path string) (any, error) {
	entries, err := entriesOf(node, path)
	if err != nil {
		return nil, err
	}
	mapping := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		child, childType := entries[key], element
		if c.isDirective(key) {
			childType = reflect.TypeFor[string]()
		}
		switch {
		case isBlank(&child) && childType.Kind() == reflect.String:
			// Kubernetes would take it for empty text. Without the entry, a selector would match more.
			return nil, errorAt(keyNode(node, key), "", fmt.Sprintf(`%s has no value; give it one, or "" for empty text`, join(path, key)))
		case isBlank(&child):
			continue
		}
		if mapping[key], err = c.convert(&child, childType, join(path, key)); err != nil {
			return nil, err
		}
	}
	return mapping, nil
}

func (c converter) convertStruct(node *yaml.Node, t reflect.Type, path string) (any, error) {
	entries, err := entriesOf(node, path)
	if err != nil {
		return nil, err
	}
	fields, open := fieldsOf(t)
	names := slices.Sorted(maps.Keys(fields))
	mapping := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		field, known := fields[key]
		switch {
		case c.isDirective(key):
			field.Type = reflect.TypeFor[string]()
		case !known && open && spelling.Nearest(key, names) == "":
			continue
		case !known:
			return nil, errorAt(keyNode(node, key), path, fmt.Sprintf("unknown field %q; %s", key, spelling.Hint(key, names)))
		}
		child := entries[key]
		value, err := c.convert(&child, field.Type, join(path, key))
		if err != nil {
			return nil, err
		}
		if isLeftBlank(&child, field) {
			c.noteBlank(mapping, field, keyNode(node, key), &child, path)
			continue
		}
		mapping[key] = value
		if known && c.layer != "" {
			mapping[positionPrefix+key] = fmt.Sprintf("%s: line %d", c.layer, keyNode(node, key).Line)
		}
	}
	return mapping, nil
}

func (c converter) isDirective(key string) bool { return key == merge.Directive && c.layer != "" }

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func fieldsOf(t reflect.Type) (fields map[string]reflect.StructField, open bool) {
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		open = open || field.Type == reflect.TypeFor[Open]()
		if name := jsonName(field); name != "" && name != "-" {
			fields[name] = field
		}
	}
	return fields, open
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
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
