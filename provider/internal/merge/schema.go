package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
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
}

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

// KeyOf returns the key that a struct's field declares.
func KeyOf(field reflect.StructField) ListKey {
	// Kubernetes gives tolerations no key, so adding one would drop the pod's own.
	if field.Type == reflect.TypeFor[[]corev1.Toleration]() {
		return ListKey{Fields: []string{"key", "operator", "value", "effect"}}
	}
	return ListKey{
		Fields:   strings.FieldsFunc(field.Tag.Get("patchMergeKey"), func(r rune) bool { return r == ',' }),
		NewFirst: field.Tag.Get("patchOrder") == "first",
	}
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

// Strictly turns a JSON value into a Kubernetes type, and fails on a field that the type lacks.
func Strictly[T any](value map[string]any) (*T, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	typed := new(T)
	unknown, err := strictjson.UnmarshalStrict(data, typed)
	if len(unknown) > 0 {
		return typed, withHint(unknown[0], SchemaOf[T]())
	}
	return typed, err
}

// withHint adds the nearest known field to the error for an unknown one.
func withHint(unknown error, schema Schema) error {
	field, ok := errors.AsType[strictjson.FieldError](unknown)
	if !ok {
		return unknown
	}
	steps := strings.Split(field.FieldPath(), ".")
	for _, step := range steps[:len(steps)-1] {
		name, _, _ := strings.Cut(step, "[")
		schema, _ = schema.Field(name)
	}
	parent, _ := schema.(typeSchema)
	if parent.t == nil || parent.t.Kind() != reflect.Struct {
		return unknown
	}
	var known []string
	for _, f := range reflect.VisibleFields(parent.t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			known = append(known, name)
		}
	}
	return fmt.Errorf("%w; %s", unknown, spelling.Hint(steps[len(steps)-1], known))
}
