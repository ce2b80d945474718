package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
)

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
	return typed, ExplainType(err)
}

// ExplainType adds the remedy to an error of decoding JSON that is about a number or a boolean where text belongs.
func ExplainType(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if ok && mismatch.Type.Kind() == reflect.String && slices.Contains([]string{"number", "bool"}, mismatch.Value) {
		return fmt.Errorf("%w; put the value in quotes", err)
	}
	return err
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
