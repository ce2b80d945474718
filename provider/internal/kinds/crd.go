package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// CRD is what a CustomResourceDefinition says of one version.
type CRD struct {
	plural, scope string
	servesStatus  bool
	schema        schemaNode
}

// ReadCRD finds a resource's CRD among the objects of a file.
func ReadCRD(name string, data []byte, r Resource) (*CRD, error) {
	objects, err := yamlfile.Objects(name, data)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		crd, err := decodeCRD(object.Object["spec"], r)
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", name, object.Line, err)
		}
		if crd != nil {
			return crd, nil
		}
	}
	return nil, fmt.Errorf("%s has no CRD for kind %s in group %s", name, r.Kind, r.Group)
}

// decodeCRD returns nil for the CRD of another kind.
func decodeCRD(fields any, r Resource) (*CRD, error) {
	var crd struct {
		Group, Scope string
		Names        struct{ Kind, Plural string }
		Versions     []struct {
			Name         string
			Served       bool
			Subresources struct{ Status *struct{} }
			Schema       struct{ OpenAPIV3Schema json.RawMessage }
		}
	}
	data, err := json.Marshal(fields)
	if err == nil {
		err = json.Unmarshal(data, &crd)
	}
	if err != nil || crd.Group != r.Group || crd.Names.Kind != r.Kind {
		return nil, err
	}
	var served []string
	for _, version := range crd.Versions {
		if !version.Served {
			continue
		}
		if served = append(served, version.Name); version.Name != r.Version {
			continue
		}
		schema := &spec.Schema{}
		if err := json.Unmarshal(version.Schema.OpenAPIV3Schema, schema); err != nil {
			return nil, fmt.Errorf("version %s has no readable schema: %w", r.Version, err)
		}
		return &CRD{crd.Names.Plural, crd.Scope, version.Subresources.Status != nil, schemaNode{schema}}, prepare(schema)
	}
	return nil, fmt.Errorf("the CRD serves the versions %v, not %s", served, r.Version)
}

// prepare makes a schema judge as the API server does, which fills in defaults first.
func prepare(s *spec.Schema) error {
	if s.Ref.String() != "" {
		return errors.New("a CRD's schema may not hold $ref")
	}
	s.Required = slices.DeleteFunc(s.Required, func(name string) bool { return s.Properties[name].Default != nil })
	children := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	for _, child := range []*spec.Schema{s.Not, schemaNode{s}.item().Schema, schemaNode{s}.value().Schema} {
		if child != nil {
			if err := prepare(child); err != nil {
				return err
			}
		}
	}
	for name, property := range s.Properties {
		if err := prepare(&property); err != nil {
			return err
		}
		s.Properties[name] = property
	}
	for i := range children {
		if err := prepare(&children[i]); err != nil {
			return err
		}
	}
	return nil
}

// schemaNode is a part of a CRD's schema. Its Schema is nil where the CRD has none.
type schemaNode struct{ *spec.Schema }

func (s schemaNode) item() schemaNode {
	if s.Items == nil {
		return schemaNode{}
	}
	return schemaNode{s.Items.Schema}
}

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
	if s.Schema == nil || len(steps) == 0 {
		return s.Schema != nil
	}
	children := []schemaNode{s.field(steps[0].key)}
	if steps[0].items {
		children = []schemaNode{s.item()}
	}
	for name := range s.Properties {
		if steps[0].pattern != nil && steps[0].pattern.MatchString(name) {
			children = append(children, s.field(name))
		}
	}
	return s.isOpen() && children[0].Schema == nil || slices.ContainsFunc(children, func(child schemaNode) bool { return child.allows(steps[1:]) })
}

// openField stands for what a schema does not describe.
const openField = "<anything>"

// full returns a value that sets every field of the schema.
func (s schemaNode) full() any {
	switch {
	case s.Schema == nil:
		return nil
	case s.item().Schema != nil:
		return []any{s.item().full()}
	case s.value().Schema != nil:
		return map[string]any{"any": s.value().full()}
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

// judge returns what the API server would reject in one top-level field of an object, or drop from it.
func (s schemaNode) judge(name string, value any) (faults []string) {
	if field := s.field(name); field.Schema != nil {
		for _, err := range validate.NewSchemaValidator(field.Schema, nil, name, strfmt.Default).Validate(value).Errors {
			faults = append(faults, err.Error())
		}
	}
	slices.Sort(faults)
	return append(faults, s.dropped("", map[string]any{name: value})...)
}

func (s schemaNode) dropped(where string, value any) (faults []string) {
	list, _ := value.([]any)
	for i := 0; i < len(list) && s.item().Schema != nil; i++ {
		faults = append(faults, s.item().dropped(fmt.Sprintf("%s[%d]", where, i), list[i])...)
	}
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if child := s.field(name); child.Schema != nil {
			faults = append(faults, child.dropped(where+"."+name, fields[name])...)
		} else if !s.isOpen() {
			faults = append(faults, "the CRD has no "+(where + "." + name)[1:])
		}
	}
	return faults
}
