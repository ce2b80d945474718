package kinds

import (
	"slices"
	"strings"
	"testing"
)

var toyResource = Resource{Group: "example.com", Version: "v1", Kind: "Toy", Plural: "toys"}

func toyCRDFile(versions string) []byte {
	return []byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: toys.example.com},
  spec: {group: example.com, names: {kind: Toy, plural: toys}, versions: [` + versions + `]}}`)
}

// crdWithSpec takes the schema of a Toy's spec.
func crdWithSpec(t *testing.T, schema string) *CRD {
	t.Helper()
	file := toyCRDFile("{name: v1, served: true, schema: {openAPIV3Schema: {properties: {spec: " + schema + "}}}}")
	crd, err := ReadCRD("crd.yaml", file, toyResource)
	if err != nil {
		t.Fatal(err)
	}
	return crd
}

func TestACRDThatCannotCheckADefinitionIsAnError(t *testing.T) {
	for want, file := range map[string][]byte{
		"has no CRD for kind Toy":          []byte("{apiVersion: v1, kind: Pod}"),
		"serves the versions [v2], not v1": toyCRDFile("{name: v1, served: false}, {name: v2, served: true}"),
		"has no readable schema":           toyCRDFile("{name: v1, served: true}"),
		"may not hold $ref":                toyCRDFile("{name: v1, served: true, schema: {openAPIV3Schema: {anyOf: [{$ref: a}]}}}"),
	} {
		if _, err := ReadCRD("crd.yaml", file, toyResource); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnOlderCRDLacksOnlyTheFieldsThatItWouldDrop(t *testing.T) {
	const newer = "{properties: {a: {}, list: {items: {properties: {b: {}}}}}}"
	for older, want := range map[string][]string{
		newer: nil,
		"{}":  {"spec.a", "spec.list"},
		"{properties: {a: {}, c: {}, list: {items: {}}}}": {"spec.list[].b"},
		"{x-kubernetes-preserve-unknown-fields: true}":    nil,
	} {
		if got := crdWithSpec(t, older).Lacks(crdWithSpec(t, newer), "v1"); !slices.Equal(got, want) {
			t.Errorf("%s lacks %v, want %v", older, got, want)
		}
	}
	if got := crdWithSpec(t, newer).Lacks(crdWithSpec(t, newer), "v2"); got != nil {
		t.Errorf("it lacks %v in a version that neither has", got)
	}
}

func TestASchemaAllowsThePathsThatAnObjectCanHave(t *testing.T) {
	schema := crdWithSpec(t, `{properties: {
    list: {items: {properties: {a: {}}}},
    roles: {additionalProperties: {properties: {a: {}}}},
    open: {x-kubernetes-preserve-unknown-fields: true}}}`).version("v1").schema
	for path, want := range map[string]bool{
		"spec.list[].a": true, "spec.list[].b": false, "spec.list.a": false,
		"spec.roles.*.a": true, "spec.roles[].a": false,
		"spec.li*[].a": true, "spec.open.any.thing": true, "spec.other": false,
	} {
		if got := schema.allows(mustPath(t, path).steps); got != want {
			t.Errorf("%s: got %t, want %t", path, got, want)
		}
	}
}

func TestASchemaFindsWhatTheAPIServerWouldRejectOrDrop(t *testing.T) {
	schema := crdWithSpec(t, `{required: [size, mode], properties: {
    size: {type: integer}, mode: {default: fast}, list: {items: {properties: {a: {}}}}}}`).version("v1").schema
	for spec, want := range map[string][]string{
		"{size: 1}":                         nil,
		"{}":                                {"spec.size in body is required"},
		"{size: 1, list: [{a: 1}, {b: 1}]}": {"the CRD has no spec.list[1].b"},
	} {
		if got := schema.violations("spec", object(t, spec)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}
