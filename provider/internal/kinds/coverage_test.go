package kinds

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDefinitionsMatchTheRealCRDs(t *testing.T) {
	definitions := builtins(t)
	example, err := Parse("raycluster.yaml", read(t, "../../../examples/plugins/raycluster/raycluster.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	definitions["the example"] = example
	for name, d := range definitions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			crd, err := ReadCRD("crd.yaml", read(t, crdFile(t, d.Resource)), d.Resource)
			if err != nil {
				t.Fatal(err)
			}
			var report Report
			report.CheckCRD(d, crd)
			for _, finding := range slices.Concat(report.Problems, report.Warnings) {
				// authOptions is newer than the pinned KubeRay.
				if finding != "the CRD has no spec.rayClusterSpec.authOptions.secretName" {
					t.Error(finding)
				}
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
	escapes := regexp.MustCompile(`\.namespace$|\.master$|TemplateFile$|oauthToken$`)
	application := map[string]any{"spec": map[string]any{"sparkConf": conf}}
	for _, key := range builtins(t)["SparkApplication.v1beta2"].unhandledIn(application).fields {
		if needsCare.MatchString(key) || escapes.MatchString(key) {
			t.Errorf("the definition misses %s", key)
		}
	}
}
