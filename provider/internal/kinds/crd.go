package kinds

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// CRDKind is the kind of a CRD.
const CRDKind = "CustomResourceDefinition"

// CRD is a CustomResourceDefinition, from a file or a cluster.
type CRD struct {
	*unstructured.Unstructured
	plural, scope, conversion string
	versions                  []crdVersion
}

type crdVersion struct {
	name                 string
	served, servesStatus bool
	schema               schemaNode
}

// crdSpec is the part of a CRD's spec that farnode reads.
type crdSpec struct {
	Scope      string
	Names      struct{ Plural string }
	Conversion struct{ Strategy string }
	Versions   []struct {
		Name         string
		Served       bool
		Subresources struct{ Status *struct{} }
		Schema       struct{ OpenAPIV3Schema *spec.Schema }
	}
}

// ParseCRD reads a CRD's names, versions and schemas.
func ParseCRD(object *unstructured.Unstructured) (*CRD, error) {
	var fields crdSpec
	data, err := json.Marshal(object.Object["spec"])
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	if err != nil {
		return nil, fmt.Errorf("the CRD %s: %w", object.GetName(), err)
	}
	crd := &CRD{Unstructured: object, plural: fields.Names.Plural, scope: fields.Scope, conversion: fields.Conversion.Strategy}
	for _, v := range fields.Versions {
		crd.versions = append(crd.versions, crdVersion{
			name: v.Name, served: v.Served, servesStatus: v.Subresources.Status != nil, schema: schemaNode{v.Schema.OpenAPIV3Schema},
		})
	}
	return crd, nil
}

// ReadCRD finds a resource's CRD among the objects of a file, ready for a Report's checks.
func ReadCRD(name string, data []byte, r Resource) (*CRD, error) {
	objects, err := yamlfile.Objects(name, data)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if !isCRDOf(object.Unstructured, r) {
			continue
		}
		crd, err := ParseCRD(object.Unstructured)
		if err == nil {
			err = crd.prepareVersion(r.Version)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", name, object.Line, err)
		}
		return crd, nil
	}
	return nil, fmt.Errorf("%s has no CRD for kind %s in group %s", name, r.Kind, r.Group)
}

// isCRDOf does not go by the CRD's name, so that a wrong plural in a definition is reported as that.
func isCRDOf(object *unstructured.Unstructured, r Resource) bool {
	group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
	return object.GetKind() == CRDKind && group == r.Group && kind == r.Kind
}

func (c *CRD) prepareVersion(name string) error {
	version := c.version(name)
	switch {
	case !version.served:
		return fmt.Errorf("the CRD serves the versions %v, not %s", c.ServedVersions(), name)
	case version.schema.Schema == nil:
		return fmt.Errorf("version %s has no readable schema", name)
	}
	return prepareSchema(version.schema.Schema)
}

// version returns the zero value if the CRD has no such version.
func (c *CRD) version(name string) crdVersion {
	if at := slices.IndexFunc(c.versions, func(v crdVersion) bool { return v.name == name }); at >= 0 {
		return c.versions[at]
	}
	return crdVersion{}
}

func (c *CRD) versionOf(d *Definition) crdVersion { return c.version(d.Resource.Version) }

// fullObject returns an object that sets every field of the spec, in the version that a definition is for.
func (c *CRD) fullObject(d *Definition) map[string]any {
	root := c.versionOf(d).schema
	if root.Schema == nil {
		return nil
	}
	if spec := root.field("spec"); spec.Schema != nil || !root.isOpen() {
		return map[string]any{"spec": spec.full()}
	}
	return map[string]any{"spec": map[string]any{openField: "value"}}
}

// ServedVersions returns the names of the versions that the CRD serves.
func (c *CRD) ServedVersions() (names []string) {
	for _, version := range c.versions {
		if version.served {
			names = append(names, version.name)
		}
	}
	return names
}

// HasConversionWebhook reports whether the CRD depends on its operator to convert between versions.
func (c *CRD) HasConversionWebhook() bool { return c.conversion == "Webhook" }

// Lacks returns the fields that other has in a version, and that c would drop.
func (c *CRD) Lacks(other *CRD, version string) []string {
	return c.version(version).schema.lacks(other.version(version).schema, "")
}
