package merge

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Schema says which lists below a value merge by key.
type Schema interface {
	// Field returns the schema of a field or, if that is a list, of its items and how they are told apart.
	Field(name string) (Schema, ListKey)
}

// ListKey identifies the items of a list. With no fields, a patch replaces the whole list.
type ListKey struct {
	Fields []string
	// NewFirst puts added items before the others, for lists in which the first match wins.
	NewFirst bool
	// Editable says that the key is no name but a setting, such as a topologyKey, which can change while the item stays.
	Editable bool
}

// object is a JSON object.
type object = map[string]any

// of returns an item's key as text. An empty field counts as a missing one, since Kubernetes' types write some and omit others.
func (k ListKey) of(item object) string {
	values := make([]any, len(k.Fields))
	for i, field := range k.Fields {
		if value := item[field]; value != nil && !reflect.ValueOf(value).IsZero() {
			values[i] = value
		}
	}
	return jsonText(values)
}

func (k ListKey) isMissingFrom(item object) bool { return k.of(item) == k.of(nil) }

// SchemaOf returns the schema that a Go type declares with Kubernetes' patchMergeKey tags.
func SchemaOf[T any]() Schema { return typeSchema{reflect.TypeFor[T]()} }

// typeSchema has a nil type below a field that is not known.
type typeSchema struct{ t reflect.Type }

func (s typeSchema) Field(name string) (Schema, ListKey) {
	if s.t != nil && s.t.Kind() == reflect.Map {
		return typeSchema{element(s.t.Elem())}, ListKey{}
	}
	if s.t == nil || s.t.Kind() != reflect.Struct {
		return typeSchema{}, ListKey{}
	}
	for _, field := range reflect.VisibleFields(s.t) {
		if tagged, _, _ := strings.Cut(field.Tag.Get("json"), ","); tagged == name {
			return typeSchema{element(field.Type)}, KeyOf(field)
		}
	}
	return typeSchema{}, ListKey{}
}

// KindOf returns the kind of the Go type that a schema describes, or reflect.Invalid if that is not known.
func KindOf(schema Schema) reflect.Kind {
	if typed, ok := schema.(typeSchema); ok && typed.t != nil {
		return typed.t.Kind()
	}
	return reflect.Invalid
}

// KeyOf returns the key that a struct's field declares.
func KeyOf(field reflect.StructField) ListKey {
	// Kubernetes gives tolerations no key, so adding one would drop the pod's own.
	if field.Type == reflect.TypeFor[[]corev1.Toleration]() {
		return ListKey{Fields: []string{"key", "operator", "value", "effect"}, Editable: true}
	}
	declared := field.Tag.Get("patchMergeKey")
	return ListKey{
		Fields:   strings.FieldsFunc(declared, func(r rune) bool { return r == ',' }),
		NewFirst: field.Tag.Get("patchOrder") == "first",
		Editable: !slices.Contains(nameFields, declared),
	}
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}
