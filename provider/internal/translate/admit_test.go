package translate

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// quietHost admits pods unchanged. Each of its accounts has one pull secret, named after it.
type quietHost struct{}

func (quietHost) DryRun(pod *corev1.Pod) (*corev1.Pod, error) { return pod, nil }

func (quietHost) PullSecrets(account string) ([]corev1.LocalObjectReference, error) {
	return []corev1.LocalObjectReference{{Name: "of-" + account}}, nil
}

func builtinKind(plugin string) *kinds.Definition {
	all := must(kinds.Builtin())
	return all[slices.IndexFunc(all, func(d *kinds.Definition) bool { return d.Plugin == plugin })]
}

func essenceWith(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	return Payload(fromYAML[unstructured.Unstructured](t, "{apiVersion: example.com/v1, kind: Job, metadata: {name: j, namespace: team}, spec: "+spec+"}"))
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
		`{driver: {template: {spec: {serviceAccountName: spark, containers: []}}}}`:     {"of-spark"},
	} {
		rules, spark, host := eastRules(), builtinKind("spark"), essenceWith(t, spec)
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
		got, _, _ := unstructured.NestedString(must(eastRules().Admit(builtinKind("spark"), essenceWith(t, spec), quietHost{})).Object, "spec", "sparkVersion")
		checkSame(t, spec, got, want)
	}
}

func TestOnlySwitchesOutsidePodSpecsNeedNoAdmission(t *testing.T) {
	const worker = "template: {spec: {containers: [{name: main}]}}"
	before := essenceWith(t, "{tfReplicaSpecs: {Worker: {replicas: 1, "+worker+"}}}")
	for spec, want := range map[string]bool{
		"{tfReplicaSpecs: {Worker: {replicas: 3, " + worker + "}}}":                                true,
		"{tfReplicaSpecs: {Worker: {replicas: 1, " + worker + "}}, runPolicy: {suspend: true}}":    true,
		"{tfReplicaSpecs: {Worker: {" + worker + "}, Chief: {" + worker + "}}}":                    false,
		"{tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, tty: true}]}}}}}":  false,
		"{tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, image: new}]}}}}}": false,
	} {
		checkSame(t, spec, OnlySwitchesDiffer(builtinKind("tensorflow"), before, essenceWith(t, spec)), want)
	}
}

func TestAShadowLacksTheLabelThatSparksWebhookSelects(t *testing.T) {
	labels, _ := eastRules().ShadowMetadata(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
		"sparkoperator.k8s.io/launched-by-spark-operator": "true", "sparkoperator.k8s.io/app-name": "pi",
	}}})
	checkSame(t, "labels", labels, map[string]string{"sparkoperator.k8s.io/app-name": "pi", "farnode.dev/shadow": "east"})
}
