package translate

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestAJobThatSetsAReferenceWhichItsDefinitionDoesNotKnowIsRefused(t *testing.T) {
	const newer = "{rayClusterSpec: {workerGroupSpecs: [{logs: {secretName: s}}]}}"
	const entry = "RayJob.spec.rayClusterSpec.workerGroupSpecs.logs.secretName"
	for _, c := range []struct{ config, spec, want string }{
		{"", newer, "spec.rayClusterSpec.workerGroupSpecs[].logs.secretName may name something of the host"},
		{"", newer, "list " + entry + " under allow.unknownFields"},
		{"allow: {unknownFields: [" + entry + "]}", newer, ""},
		{"allow: {unknownFields: ['*.logs.*']}", newer, ""},
		{"allow: {unknownFields: [RayCluster.spec.*, RayJob.spec.other]}", newer, entry},
		{"", "{helper: {securityContext: {privileged: true}}}", "spec.helper.securityContext"},
		{"", "{helper: {spec: {containers: [{name: c}]}}}", "spec.helper.spec is a pod spec"},
		{"", "{login: {name: a}}", "spec.login"},
		{"", "{helper: {image: a}}", ""},
		{"rewrites: {images: [{from: a, to: b}]}", "{helper: {image: a}}", "spec.helper.image"},
		{"", "{newer: {size: 2, mode: fast}, metadata: {secret: a}, rayClusterSpec: {headGroupSpec: {rayStartParams: {secret: a}}}}", ""},
	} {
		job := payloadWith(t, c.spec)
		_, err := rulesFrom(t, c.config).Resource(builtinKind("ray"), job, job)
		checkRefusal(t, c.spec+" under "+c.config, err, c.want)
	}
}

func TestADefinitionOfOnesOwnLiftsTheRefusalOfAnUnknownField(t *testing.T) {
	job := payloadWith(t, "{logs: {secretName: s}, model: {name: m}}")
	for lines, want := range map[string]string{
		"": "spec.logs.secretName",
		"references: [{to: Secret, path: spec.logs.secretName}]":      "",
		"harmless: [{path: spec.logs, because: it is a vault's key}]": "",
	} {
		d := must(kinds.Parse("toy.yaml", []byte(`{apiVersion: farnode.dev/v1alpha1, kind: KindDefinition, plugin: toy,
  resource: {group: example.com, version: v1, kind: Toy, plural: toys},
  succeeded: "false", failed: status.failed, statuses: {failed: {failed: true}}, `+lines+"}")))
		_, err := eastRules().Resource(d, job, job)
		checkRefusal(t, lines, err, want)
	}
}

func TestARunningJobGainsNoUnknownFieldButKeepsThoseThatItHas(t *testing.T) {
	const has = "logs: {secretName: s}, rayClusterSpec: {workerGroupSpecs: [{groupName: g, replicas: 1}]}"
	for _, c := range []struct{ from, to, want string }{
		{"entrypoint: a", "entrypoint: a, " + has, "spec.logs.secretName"},
		{has, has + ", suspend: true", ""},
		{has + ", suspend: true", has, ""},
		{has, strings.Replace(has, "replicas: 1", "replicas: 2", 1), ""},
		{has, strings.Replace(has, "secretName: s", "secretName: other", 1), "spec.logs.secretName"},
		{has, has + ", suspend: true, hostNetwork: true", "spec.hostNetwork"},
		{has, "entrypoint: a", ""},
	} {
		d, last, next := builtinKind("ray"), payloadWith(t, "{"+c.from+"}"), payloadWith(t, "{"+c.to+"}")
		// As an earlier release sent it.
		copied := must(rulesAllowing(t, "unknownFields: ['*.spec.*']").Resource(d, last, last)).Object
		edit, err := eastRules().ResourceEdit(d, next, last, next, copied)
		checkRefusal(t, c.from+" to "+c.to, err, c.want)
		if err == nil {
			checkSame(t, c.from+" to "+c.to, edit.Object.Object["spec"], next.Object["spec"])
		}
	}
}

// rayJobWithNewerFields names an object or an address in each of the fields that KubeRay 1.5 does not have.
const rayJobWithNewerFields = `{rayClusterSpec: {
  gcsFaultToleranceOptions: {redisAddress: "redis.team:6379", storage: {claimName: gcs, storageClassName: fast}},
  historyServerOptions: {collectorOptions: {image: hub/collector, env: [{name: KEY, valueFrom: {secretKeyRef: {name: store, key: k}}}]}},
  headGroupSpec: {ingressOptions: {tls: [{secretName: cert}]}}}}`

func TestKubeRaysNewerFieldsAreTranslated(t *testing.T) {
	r := rulesFrom(t, `allow: {exposedServices: true},
  mappings: {claims: [{name: gcs, remote: far}], storageClasses: [{name: fast, remote: ssd}], priorityClasses: [{name: high, remote: guest}]},
  rewrites: {images: [{from: hub, to: mirror}], addresses: [{from: redis.team, to: redis.example}]}`)
	job := jobWithMetadata(t, "labels: {ray.io/priority-class-name: high}", rayJobWithNewerFields)
	copied := must(r.Resource(builtinKind("ray"), job, job))
	copies := map[string]string{}
	for _, need := range copied.Needs {
		copies[need.Name] = r.Owner.ReferenceName("team", need.Reference)
	}
	for path, want := range map[string]any{
		"gcsFaultToleranceOptions.storage.claimName":                              "far",
		"gcsFaultToleranceOptions.storage.storageClassName":                       "ssd",
		"gcsFaultToleranceOptions.redisAddress":                                   "redis.example:6379",
		"historyServerOptions.collectorOptions.image":                             "mirror/collector",
		"historyServerOptions.collectorOptions.env[].valueFrom.secretKeyRef.name": copies["store"],
		"headGroupSpec.ingressOptions.tls[].secretName":                           copies["cert"],
	} {
		checkSame(t, path, fieldAt(copied.Object, "spec.rayClusterSpec."+path), want)
	}
	checkSame(t, "priority class", copied.Object.GetLabels()["ray.io/priority-class-name"], "guest")
}

func TestKubeRaysNewerFieldsNeedWhatAPodWould(t *testing.T) {
	for spec, want := range map[string]string{
		"{rayClusterSpec: {historyServerOptions: {collectorOptions: {securityContext: {privileged: true}}}}}": "allow.privileged",
		"{rayClusterSpec: {headGroupSpec: {ingressOptions: {tls: [{secretName: cert}]}}}}":                    "allow.exposedServices",
	} {
		job := payloadWith(t, spec)
		_, err := eastRules().Resource(builtinKind("ray"), job, job)
		checkRefusal(t, spec, err, want)
	}
}

func TestSparksDependenciesAreRewrittenAndItsConfCarriesNoKeyOfTheHost(t *testing.T) {
	job := payloadWith(t, `{deps: {jars: ["http://minio.team/a.jar"], repositories: ["http://minio.team/maven"]}, sparkConf: {
  spark.kubernetes.driver.label.kueue.x-k8s.io/queue-name: q, spark.kubernetes.executor.label.farnode.dev/cluster: east,
  spark.kubernetes.executor.label.app: a}}`)
	copied := must(rulesFrom(t, "rewrites: {addresses: [{from: minio.team, to: store}]}").Resource(builtinKind("spark"), job, job)).Object
	checkSame[any](t, "a jar", fieldAt(copied, "spec.deps.jars[]"), "http://store/a.jar")
	checkSame[any](t, "a repository", fieldAt(copied, "spec.deps.repositories[]"), "http://store/maven")
	conf, _, _ := unstructured.NestedStringMap(copied.Object, "spec", "sparkConf")
	checkSame(t, "conf", conf, map[string]string{"spark.kubernetes.executor.label.app": "a"})
}

func BenchmarkTheSearchForUnknownFields(b *testing.B) {
	job, d := &unstructured.Unstructured{}, builtinKind("ray")
	if err := yaml.Unmarshal(must(os.ReadFile("../../../manifests/examples/rayjob.yaml")), job); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		d.Suspects(job.Object)
	}
}
