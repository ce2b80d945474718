// These tests download the operators' Go modules, to hold the built-in definitions to the real CRDs.

package kinds

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// daskCRDVariable names a file with the real DaskJob CRD, which no Go module holds.
const daskCRDVariable = "FARNODE_DASKJOB_CRD"

// A module is an operator's source, at the version that test/tools/<tool> pins.
type module struct{ tool, path string }

var (
	kubeRay          = module{"kuberay", "github.com/ray-project/kuberay/ray-operator"}
	newestKubeRay    = module{"kuberay-newest", kubeRay.path}
	sparkOperator    = module{"spark-operator", "github.com/kubeflow/spark-operator/v2"}
	trainingOperator = module{"training-operator", "github.com/kubeflow/training-operator"}
	mpiOperator      = module{"mpi-operator", "github.com/kubeflow/mpi-operator"}
	trainer          = module{"trainer", "github.com/kubeflow/trainer/v2"}
	jobSet           = module{"jobset", "sigs.k8s.io/jobset"}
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
		return newestKubeRay.file(t, "config/crd/bases/"+name)
	case "sparkoperator.k8s.io/v1beta2":
		return sparkOperator.file(t, "config/crd/bases/"+name)
	case "kubeflow.org/v1":
		return trainingOperator.file(t, "manifests/base/crds/"+name)
	case "kubeflow.org/v2beta1":
		return mpiOperator.file(t, "manifests/base/"+name)
	case "jobset.x-k8s.io/v1alpha2":
		return jobSet.file(t, "config/components/crd/bases/"+name)
	case "trainer.kubeflow.org/v1alpha1":
		return trainer.file(t, "manifests/base/crds/"+name)
	case "leaderworkerset.x-k8s.io/v1":
		return module{"lws", "sigs.k8s.io/lws"}.file(t, "config/crd/bases/"+name)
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

func TestDefinitionsMatchTheRealCRDs(t *testing.T) {
	for name, d := range builtins(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var report Report
			report.CheckCRD(d, realCRD(t, d.Resource))
			for _, finding := range slices.Concat(report.Problems, report.Warnings) {
				t.Error(finding)
			}
		})
	}
}

func TestSparksDefinitionCoversTheSparkConfKeysThatItsOperatorKnows(t *testing.T) {
	source := read(t, sparkOperator.file(t, "pkg/common/spark.go"))
	conf := map[string]any{}
	for _, found := range regexp.MustCompile(`= "(spark\.kubernetes\.[^"]+)"`).FindAllSubmatch(source, -1) {
		conf[strings.ReplaceAll(string(found[1]), "%s", "any")] = "value"
	}
	if len(conf) < 20 {
		t.Fatalf("found only these keys: %v", conf)
	}
	needsCare := regexp.MustCompile(`(?i)node\.?selector|secret|configMap|claim|serviceAccount|scheduler\.?name|class$|hostPath|\bnfs\b|` +
		`service\.(annotation|label)|\.namespace$|\.master$|TemplateFile$|oauthToken$`)
	application := map[string]any{"spec": map[string]any{"sparkConf": conf}}
	for _, path := range builtins(t)["SparkApplication.v1beta2"].handled() {
		for _, place := range path.Find(application) {
			delete(place.Parent, place.Key)
		}
	}
	for key := range conf {
		if needsCare.MatchString(key) {
			t.Errorf("the definition misses %s", key)
		}
	}
}
