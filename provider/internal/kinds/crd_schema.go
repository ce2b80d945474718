package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// prepareSchema makes a schema validate as the API server does, which fills in defaults first.
func prepareSchema(s *spec.Schema) error {
	if s == nil {
		return nil
	}
	if s.Ref.String() != "" {
		return errors.New("a CRD's schema may not hold $ref")
	}
	s.Required = slices.DeleteFunc(s.Required, func(name string) bool { return s.Properties[name].Default != nil })
	for name, property := range s.Properties {
		if err := prepareSchema(&property); err != nil {
			return err
		}
		s.Properties[name] = property
	}
	children := []*spec.Schema{s.Not, schemaNode{s}.item().Schema, schemaNode{s}.value().Schema}
	for _, alternative := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf) {
		children = append(children, &alternative)
	}
	for _, child := range children {
		if err := prepareSchema(child); err != nil {
			return err
		}
	}
	return nil
}

// schemaNode is a part of a CRD's schema. Its Schema is nil where the CRD has none.
type schemaNode struct{ *spec.Schema }

// item describes the items of a list.
func (s schemaNode) item() schemaNode {
	if s.Items == nil {
		return schemaNode{}
	}
	return schemaNode{s.Items.Schema}
}

// value describes the values of a map.
func (s schemaNode) value() schemaNode {
	if s.AdditionalProperties == nil {
		return schemaNode{}
	}
	return schemaNode{s.AdditionalProperties.Schema}
}

func (s schemaNode) field(name string) schemaNode {
	if property, listed := s.Properties[name]; listed {
		return schemaNode{&property}
	}
	return s.value()
}

// isOpen reports whether the API server keeps fields that the schema does not describe.
func (s schemaNode) isOpen() bool {
	open, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return open
}

// allows reports whether an object can have something at the end of these steps.
func (s schemaNode) allows(steps []step) bool {
	if s.Schema == nil {
		return false
	}
	if len(steps) == 0 {
		return true
	}
	next, rest := steps[0], steps[1:]
	child := s.field(next.key)
	if next.items {
		child = s.item()
	}
	keptUndescribed := s.isOpen() && child.Schema == nil
	if keptUndescribed || child.allows(rest) {
		return true
	}
	for name := range s.Properties {
		matches := next.pattern != nil && next.pattern.MatchString(name)
		if matches && s.field(name).allows(rest) {
			return true
		}
	}
	return false
}

// openField stands for what a schema does not describe.
const openField = "<anything>"

// anyKey stands for the keys of a map.
const anyKey = "*"

// full returns a value that sets every field of the schema.
func (s schemaNode) full() any {
	switch {
	case s.Schema == nil:
		return nil
	case s.item().Schema != nil:
		return []any{s.item().full()}
	case s.value().Schema != nil:
		return map[string]any{anyKey: s.value().full()}
	case s.Type.Contains("boolean"):
		return true
	case s.Type.Contains("integer"), s.Type.Contains("number"):
		return int64(1)
	case s.Properties == nil && !s.isOpen():
		return "value"
	}
	fields := map[string]any{}
	for name := range s.Properties {
		fields[name] = s.field(name).full()
	}
	if s.isOpen() {
		fields[openField] = "value"
	}
	return fields
}

// violations returns what the API server would reject in one top-level field of an object, or drop from it.
func (s schemaNode) violations(name string, value any) (found []string) {
	if field := s.field(name); field.Schema != nil {
		for _, err := range validate.NewSchemaValidator(field.Schema, nil, name, strfmt.Default).Validate(value).Errors {
			found = append(found, err.Error())
		}
	}
	slices.Sort(found)
	for _, path := range s.pruned("", map[string]any{name: value}) {
		found = append(found, "the CRD has no "+path)
	}
	return found
}

// pruned returns the paths of the fields that the API server would drop from a value.
func (s schemaNode) pruned(path string, value any) (paths []string) {
	if list, isList := value.([]any); isList && s.item().Schema != nil {
		for i, item := range list {
			paths = append(paths, s.item().pruned(fmt.Sprintf("%s[%d]", path, i), item)...)
		}
	}
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if child := s.field(name); child.Schema != nil {
			paths = append(paths, child.pruned(fieldPath(path, name), fields[name])...)
		} else if !s.isOpen() {
			paths = append(paths, fieldPath(path, name))
		}
	}
	return paths
}

// alwaysKept are the fields of an object that no schema needs to list.
var alwaysKept = []string{"apiVersion", "kind", "metadata"}

// lacks returns the paths of the fields that other describes, and that s would drop.
func (s schemaNode) lacks(other schemaNode, path string) (paths []string) {
	if other.Schema == nil {
		return nil
	}
	s.Schema = cmp.Or(s.Schema, &spec.Schema{})
	if s.item().Schema != nil && other.item().Schema != nil {
		return s.item().lacks(other.item(), path+"[]")
	}
	for _, name := range slices.Sorted(maps.Keys(other.Properties)) {
		below := fieldPath(path, name)
		if _, listed := s.Properties[name]; listed {
			paths = append(paths, s.field(name).lacks(other.field(name), below)...)
		} else if !s.isOpen() && !slices.Contains(alwaysKept, below) {
			paths = append(paths, below)
		}
	}
	return paths
}

func fieldPath(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }
