package yamlfile

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/farnode/farnode/provider/internal/merge"
)

// unquoted is a scalar that reads as a number or a boolean, but may have been meant as text. Only its field can tell.
type unquoted struct {
	text string
	// value is a bool, an int64 or a float64.
	value any
	// isWord is set for yes, off and the like, which are booleans to kubectl and text to newer parsers.
	isWord bool
}

func untypedScalar(node *yaml.Node, where string) (any, error) {
	var truth bool
	switch {
	case node.Tag == nullTag:
		return nil, nil
	case slices.Contains([]string{boolTag, intTag, floatTag}, node.Tag):
		var decoded, value any
		if node.Decode(&decoded) == nil && store(decoded, &value) == nil {
			return unquoted{text: node.Value, value: value}, nil
		}
	case node.Style == 0 && node.Decode(&truth) == nil:
		return unquoted{text: node.Value, value: truth, isWord: true}, nil
	default:
		var text string
		if node.Decode(&text) == nil {
			return text, nil
		}
	}
	return nil, errorAt(node, where, fmt.Sprintf("JSON has no such value as %s; put it in quotes", node.Value))
}

// place is where a value goes.
type place struct {
	// schema may be nil, and then no value is questioned.
	schema merge.Schema
	path   *field.Path
	// name is the value's key, and empty for an item of a list.
	name string
}

func (p place) child(name string) place {
	if p.schema != nil {
		p.schema, _ = p.schema.Field(name)
	}
	return place{schema: p.schema, path: p.path.Child(name), name: name}
}

func (p place) item(i int) place { return place{schema: p.schema, path: p.path.Index(i)} }

// settle replaces each unquoted in what untyped returned with the value that its place calls for.
func settle(value any, at place) (_ any, err error) {
	switch value := value.(type) {
	case unquoted:
		return value.settle(at)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key], err = settle(value[key], at.child(key)); err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range value {
			if value[i], err = settle(value[i], at.item(i)); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

var (
	// fieldName is how Kubernetes' APIs name a field. Other keys belong to maps of settings or labels, which hold text.
	fieldName = regexp.MustCompile(`^[a-z][a-zA-Z0-9]*$`)
	// losesDigits matches 010 and 2.10, which as numbers are 8 and 2.1.
	losesDigits = regexp.MustCompile(`^(0\d+|\d+\.\d*0)$`)
)

func (u unquoted) settle(at place) (any, error) {
	kind := merge.KindOf(at.schema)
	unknown := kind == reflect.Invalid
	mayBeBoolean := unknown && fieldName.MatchString(at.name)
	switch {
	case u.isWord && kind != reflect.Bool && !mayBeBoolean:
		return u.text, nil
	case u.isWord || at.schema == nil:
		return u.value, nil
	case kind == reflect.String:
		// Helm and kustomize may have respelled the value already, so its text cannot be taken for what was meant.
		return nil, fmt.Errorf("%s: want text; put %s in quotes", at.path, u.text)
	case unknown && losesDigits.MatchString(u.text):
		return nil, fmt.Errorf("%s: %s would become the number %v; write that, or put it in quotes", at.path, u.text, u.value)
	}
	return u.value, nil
}

// settleOperations settles the value of each operation of a JSON Patch for the place that its path leads to.
func settleOperations(operations []any, schema merge.Schema) (_ any, err error) {
	for _, operation := range operations {
		fields, _ := operation.(map[string]any)
		pointer, _ := fields["path"].(string)
		if value, given := fields["value"]; given {
			if fields["value"], err = settle(value, placeOf(pointer, schema)); err != nil {
				return nil, err
			}
		}
	}
	return settle(operations, place{})
}

var (
	listIndex      = regexp.MustCompile(`^(-|-?\d+)$`)
	pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")
)

// placeOf follows a JSON Pointer.
func placeOf(pointer string, schema merge.Schema) place {
	at := place{schema: schema}
	for _, step := range strings.Split(pointer, "/")[1:] {
		if listIndex.MatchString(step) {
			at = place{schema: at.schema, path: at.path.Key(step)}
		} else {
			at = at.child(pointerEscapes.Replace(step))
		}
	}
	return at
}
