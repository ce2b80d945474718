// Command schemas writes the JSON Schemas of the config and of a kind definition, and the config's OpenAPI file for kustomize,
// from the Go types and their comments.
package main

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// All are relative to this directory, which is where go generate and go test run.
const (
	configSources = "../../../config"
	kindSources   = "../../kinds"
	output        = "../../../../manifests/schema"
)

//go:generate go run .
func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(output, name), data, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// schema is the part of JSON Schema that is used, with the extensions that kustomize reads.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	AnyOf       []schema           `json:"anyOf,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// AdditionalProperties is false, or a schema.
	AdditionalProperties any     `json:"additionalProperties,omitempty"`
	Items                *schema `json:"items,omitempty"`

	Kinds    []map[string]string `json:"x-kubernetes-group-version-kind,omitempty"`
	Strategy string              `json:"x-kubernetes-patch-strategy,omitempty"`
	MergeKey string              `json:"x-kubernetes-patch-merge-key,omitempty"`
	MapKeys  []string            `json:"x-kubernetes-list-map-keys,omitempty"`
}

func generate() (map[string][]byte, error) {
	editor, err := generator{patches: true}.forEditors(reflect.TypeFor[config.Config](), config.Kind, configSources)
	if err != nil {
		return nil, err
	}
	definition, err := generator{}.forEditors(reflect.TypeFor[kinds.Definition](), "KindDefinition", kindSources)
	if err != nil {
		return nil, err
	}

	kustomize := generator{kustomize: true}.of(reflect.TypeFor[config.Config]())
	group, version, _ := strings.Cut(config.APIVersion, "/")
	kustomize.Kinds = []map[string]string{{"group": group, "version": version, "kind": config.Kind}}

	files := map[string][]byte{}
	for name, document := range map[string]any{
		"config.schema.json":          editor,
		"kind-definition.schema.json": definition,
		"config.openapi.json":         map[string]map[string]*schema{"definitions": {"dev.farnode." + version + ".Config": kustomize}},
	} {
		data, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name] = append(data, '\n')
	}
	return files, nil
}

type generator struct {
	// comments are by type and field, as in Remote.Namespace.
	comments  map[string]string
	kustomize bool
	// patches says that one file may patch another, with merge.Directive.
	patches bool
}

// forEditors returns the schema of a file. sources is the directory of its Go types.
func (g generator) forEditors(t reflect.Type, kind, sources string) (s *schema, err error) {
	if g.comments, err = fieldComments(sources); err != nil {
		return nil, err
	}
	s = g.of(t)
	s.Dialect = "http://json-schema.org/draft-07/schema#"
	s.Required = []string{"apiVersion", "kind"}
	s.Properties["apiVersion"].Enum = []string{config.APIVersion}
	s.Properties["kind"].Enum = []string{kind}
	return s, nil
}

func (g generator) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[kinds.Path]():
		return &schema{Type: "string"}
	case reflect.TypeFor[config.OnLost]():
		return &schema{Type: "string", Enum: []string{string(config.OnLostFail), string(config.OnLostDelete)}}
	case reflect.TypeFor[resource.Quantity]():
		return g.anyOf("string", "number")
	case reflect.TypeFor[yamlfile.Raw]():
		return g.anyOf("object", "array", "string")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return g.of(t.Elem())
	case reflect.Slice:
		return &schema{Type: "array", Items: g.of(t.Elem())}
	case reflect.Map:
		return &schema{Type: "object", AdditionalProperties: g.of(t.Elem())}
	case reflect.Struct:
		return g.ofStruct(t)
	case reflect.Interface:
		return &schema{}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int:
		return &schema{Type: "integer"}
	default:
		return &schema{Type: "string"}
	}
}

// anyOf is left open for kustomize, whose OpenAPI 2 has no such word.
func (g generator) anyOf(types ...string) *schema {
	s := &schema{}
	for _, name := range types {
		if !g.kustomize {
			s.AnyOf = append(s.AnyOf, schema{Type: name})
		}
	}
	return s
}

func (g generator) ofStruct(t reflect.Type) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}}
	if !g.kustomize {
		s.AdditionalProperties = false
	}
	if g.patches {
		s.Properties[merge.Directive] = &schema{Enum: []string{"delete", "replace"}}
	}
	for _, field := range reflect.VisibleFields(t) {
		if field.Type == reflect.TypeFor[yamlfile.Open]() {
			s.AdditionalProperties = nil
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		property := g.of(field.Type)
		property.Description = g.comments[declarer(t, field).Name()+"."+field.Name]
		if keys := merge.KeyOf(field).Fields; g.kustomize && len(keys) > 0 {
			property.Strategy = "merge"
			property.MergeKey = keys[len(keys)-1]
			if len(keys) > 1 {
				property.MapKeys = keys
			}
		}
		s.Properties[name] = property
	}
	return s
}

// fieldComments returns the doc comments of a package's fields, by type and field.
func fieldComments(sources string) (map[string]string, error) {
	names, err := filepath.Glob(filepath.Join(sources, "*.go"))
	if err != nil {
		return nil, err
	}
	comments := map[string]string{}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				addFieldComments(comments, spec)
			}
		}
	}
	return comments, nil
}

func addFieldComments(comments map[string]string, spec *ast.TypeSpec) {
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range structure.Fields.List {
		for _, name := range field.Names {
			comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
		}
	}
}

// declarer returns t, or the struct embedded in it that has the field.
func declarer(t reflect.Type, field reflect.StructField) reflect.Type {
	if len(field.Index) == 1 {
		return t
	}
	return t.FieldByIndex(field.Index[:len(field.Index)-1]).Type
}
