package translate

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// quietHost admits pods unchanged. Each of its accounts has one pull secret, named after it.
type quietHost struct{}

func (quietHost) DryRun(pod *corev1.Pod) (*corev1.Pod, error) { return pod, nil }

func (quietHost) Account(name string) (corev1.ServiceAccount, error) {
	return corev1.ServiceAccount{ImagePullSecrets: []corev1.LocalObjectReference{{Name: "of-" + name}}}, nil
}

func TestSparkTakesThePullSecretsOfTheAccountsThatItRunsAs(t *testing.T) {
	for spec, want := range map[string][]string{
		`{driver: {}}`:                      {"of-default"},
		`{driver: {serviceAccount: spark}}`: {"of-spark"},
		`{driver: {serviceAccount: spark, labels: {inject-flyte-secrets: "true"}}}`:     {"of-spark"},
		`{driver: {serviceAccount: spark}, executor: {serviceAccount: worker}}`:         {"of-spark", "of-worker"},
		`{sparkConf: {spark.kubernetes.authenticate.driver.serviceAccountName: spark}}`: {"of-spark"},
		`{driver: {serviceAccount: spark}, imagePullSecrets: [own]}`:                    {"own"},
		`{driver: {}, sparkConf: {spark.kubernetes.container.image.pullSecrets: own}}`:  {"own"},
		`{driver: {template: {spec: {serviceAccountName: spark, containers: []}}}}`:     {"of-default", "of-spark"},
	} {
		rules, spark, host := eastRules(), builtinKind("spark"), payloadWith(t, spec)
		var got []string
		for _, need := range must(rules.Resource(spark, host, must(rules.Admit(spark, host, quietHost{})))).Needs {
			got = append(got, need.Name)
		}
		slices.Sort(got)
		checkSame(t, spec, got, want)
	}
}

// Spark's operator refuses a pod template unless the version is 3 or later, and Flyte v1 sets none.
func TestATemplateThatIsAddedToSparkComesWithAVersion(t *testing.T) {
	for spec, want := range map[string]string{
		`{sparkVersion: "", driver: {labels: {inject-flyte-secrets: "true"}}}`:    "3.0.0",
		`{sparkVersion: 4.1.2, driver: {labels: {inject-flyte-secrets: "true"}}}`: "4.1.2",
		`{sparkVersion: "", driver: {}}`:                                          "",
	} {
		admitted := must(eastRules().Admit(builtinKind("spark"), payloadWith(t, spec), quietHost{}))
		got, _, _ := unstructured.NestedString(admitted.Object, "spec", "sparkVersion")
		checkSame(t, spec, got, want)
	}
}
