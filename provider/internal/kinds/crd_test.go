package kinds

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"
)

// daskCRDVariable names a file with the real DaskJob CRD, which no Go module holds.
const daskCRDVariable = "FARNODE_DASKJOB_CRD"

// A module is an operator's source, at the version that test/tools/<tool> pins.
type module struct{ tool, path string }

var (
	kubeRay          = module{"kuberay", "github.com/ray-project/kuberay/ray-operator"}
	sparkOperator    = module{"spark-operator", "github.com/kubeflow/spark-operator/v2"}
	trainingOperator = module{"training-operator", "github.com/kubeflow/training-operator"}
	mpiOperator      = module{"mpi-operator", "github.com/kubeflow/mpi-operator"}
)

func (m module) file(t *testing.T, name string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", m.path)
	cmd.Dir = filepath.Join("../../../test/tools", m.tool)
	out, err := cmd.Output()
	var downloaded struct{ Dir string }
	if err != nil || json.Unmarshal(out, &downloaded) != nil {
		t.Fatalf("downloading %s: %v\n%s", m.path, err, out)
	}
	return filepath.Join(downloaded.Dir, name)
}

func crdFile(t *testing.T, r Resource) string {
	t.Helper()
	name := r.Group + "_" + r.Plural + ".yaml"
	switch r.Group + "/" + r.Version {
	case "ray.io/v1":
		return kubeRay.file(t, "config/crd/bases/"+name)
	case "sparkoperator.k8s.io/v1beta2":
		return sparkOperator.file(t, "config/crd/bases/"+name)
	case "kubeflow.org/v1":
		return trainingOperator.file(t, "manifests/base/crds/"+name)
	case "kubeflow.org/v2beta1":
		return mpiOperator.file(t, "manifests/base/"+name)
	case "kubernetes.dask.org/v1":
		if os.Getenv(daskCRDVariable) == "" {
			t.Skipf("set %s to a file with the real CRD", daskCRDVariable)
		}
		return os.Getenv(daskCRDVariable)
	}
	t.Fatalf("no CRD is known for %s", r)
	return ""
}

func read(t *testing.T, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// openAPI is the part of a CRD's schema that gives an object its shape.
type openAPI struct {
	Properties map[string]openAPI `json:"properties"`
	Items      *openAPI           `json:"items"`
	Values     *openAPI           `json:"additionalProperties"`
	Open       bool               `json:"x-kubernetes-preserve-unknown-fields"`
}

// openField stands for what a schema does not describe.
const openField = "<anything>"

// fullObject returns an object that sets every field of the spec in the real CRD.
func fullObject(t *testing.T, r Resource) map[string]any {
	t.Helper()
	var crd struct {
		Spec struct {
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema openAPI }
			}
		}
	}
	if err := yaml.Unmarshal(read(t, crdFile(t, r)), &crd); err != nil {
		t.Fatal(err)
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == r.Version {
			return map[string]any{"spec": version.Schema.OpenAPIV3Schema.Properties["spec"].sample()}
		}
	}
	t.Fatalf("the CRD %s has no version %s", r, r.Version)
	return nil
}

func (s openAPI) sample() any {
	switch {
	case s.Items != nil:
		return []any{s.Items.sample()}
	case s.Values != nil:
		return map[string]any{"any": s.Values.sample()}
	case s.Properties == nil && !s.Open:
		return "value"
	}
	fields := map[string]any{}
	for name, property := range s.Properties {
		fields[name] = property.sample()
	}
	if s.Open {
		fields[openField] = "value"
	}
	return fields
}
