package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"
)

func TestTheShippedSchemasAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(output, name)); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run make generate", name)
		}
	}
}

func TestTheSchemaTakesTheExampleAndNoMisspelling(t *testing.T) {
	checkSchema(t, "config.schema.json", filepath.Join(output, "../config/flyte-eks-to-gke.yaml"), "podSpecs:", "podSpec:")
}

func TestTheSchemaOfADefinitionTakesEachBuiltInOneAndNoMisspelling(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(kindSources, "builtin/*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found %v: %v", files, err)
	}
	for _, file := range files {
		checkSchema(t, "kind-definition.schema.json", file, "\nsharing:", "\nshared:")
	}
}

// checkSchema wants a file to be valid, but not with one of its words misspelt.
func checkSchema(t *testing.T, name, file, word, misspelt string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(output, name))
	if err != nil {
		t.Fatal(err)
	}
	var shipped spec.Schema
	if err := json.Unmarshal(data, &shipped); err != nil {
		t.Fatal(err)
	}
	example, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{string(example): true, strings.Replace(string(example), word, misspelt, 1): false} {
		var document map[string]any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		if err := validate.AgainstSchema(&shipped, document, strfmt.Default); (err == nil) != valid {
			t.Errorf("%s: valid is %v, but the schema says: %v", file, valid, err)
		}
	}
}
