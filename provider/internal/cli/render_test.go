package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

const (
	configHeader = "apiVersion: farnode.dev/v1alpha1\nkind: Config\nnodeName: east\n"
	flyteConfig  = "../../../manifests/config/flyte-eks-to-gke.yaml"
	plainPod     = `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {tier: a}}, spec: {nodeSelector: {farnode.dev/cluster: east}, containers: [{name: main, image: app}]}}`
)

type rendering struct {
	out, errs string
	code      int
}

// renderWith renders workloads from standard input under layers of config.
func renderWith(t *testing.T, workloads string, layers []string, args ...string) rendering {
	t.Helper()
	for i, text := range layers {
		file := filepath.Join(t.TempDir(), string(rune('a'+i))+".yaml")
		if err := os.WriteFile(file, []byte(configHeader+text), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--config", file)
	}
	var out, errs bytes.Buffer
	code := Main(t.Context(), append([]string{"render", "-f", "-"}, args...), Streams{strings.NewReader(workloads), &out, &errs})
	return rendering{out.String(), errs.String(), code}
}

func (r rendering) mustHold(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if r.code != 0 || !strings.Contains(r.out, text) {
			t.Errorf("want %q, got exit code %d, %s\n%s", text, r.code, r.errs, r.out)
		}
	}
}

func TestOneOverlayReachesEveryPodSpecOfEveryKind(t *testing.T) {
	definitions, err := kinds.Builtin()
	examples, globErr := filepath.Glob("../../../manifests/examples/*.yaml")
	if err != nil || globErr != nil || len(examples) < 7 {
		t.Fatal(err, globErr, examples)
	}
	for _, file := range examples {
		example, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		got := renderWith(t, string(example), []string{"overlays: [{name: all, target: {podSpecs: true}, patch: {tolerations: [{key: added, operator: Exists}]}}]"})
		value, err := yamlfile.Raw(got.out).Value()
		copied, _ := value.(map[string]any)
		if err != nil || copied == nil {
			t.Fatalf("%s: %v %s", file, err, got.errs)
		}
		specs := 0
		for _, d := range append(definitions[:len(definitions):len(definitions)], kinds.PlainPod) {
			if d.Resource.Kind != copied["kind"] {
				continue
			}
			for _, spec := range translate.PodSpecs(&kinds.Definition{Pods: d.Pods}, copied) {
				if specs++; len(spec.Tolerations) == 0 || spec.Tolerations[len(spec.Tolerations)-1].Key != "added" {
					t.Errorf("%s: a pod spec has the tolerations %v", file, spec.Tolerations)
				}
			}
		}
		if specs == 0 {
			t.Errorf("%s has no pod spec", file)
		}
	}
}

func TestOverlaysApplyInOrderToTheirTargets(t *testing.T) {
	got := renderWith(t, plainPod, []string{`overlays:
- {name: first, patch: {metadata: {labels: {order: first}}}}
- {name: second, target: {kind: pod, namespaces: [def*], selector: {matchLabels: {tier: a}}}, patch: [{op: replace, path: /metadata/labels/order, value: second}]}
- {name: other-kind, target: {plugin: ray}, patch: {metadata: {labels: {order: wrong}}}}
- {name: other-namespace, target: {namespaces: [x]}, patch: {metadata: {labels: {order: wrong}}}}
- {name: other-label, target: {selector: {matchLabels: {tier: b}}}, patch: "metadata: {labels: {order: wrong}}"}
`}, "--diff")
	got.mustHold(t, "+++ after translation", "-    farnode.dev/cluster: east", "+++ after overlay \"first\"\n", "-    order: first\n+    order: second\n", "+++ after farnode's marks")
	if strings.Contains(got.out, "wrong") {
		t.Errorf("an overlay missed its target:\n%s", got.out)
	}
}

func TestLayersMergeListsByKey(t *testing.T) {
	base := `rewrites: {images: [{from: docker.io, to: base}]}
mappings: {serviceAccounts: [{name: "*", remote: anyone}]}
overlays:
- {name: kept, target: {podSpecs: true}, patch: {containers: [{name: main, env: [{name: A, $patch: delete}, {name: KEPT}]}]}}
- {name: changed, target: {podSpecs: true}, patch: {hostname: base}}
- {name: dropped, target: {podSpecs: true}, patch: {subdomain: dropped}}
`
	own := `rewrites: {images: [{from: docker.io, to: own}]}
mappings: {serviceAccounts: [{name: default, remote: own}]}
overlays: [{name: changed, patch: {hostname: own}}, {name: dropped, $patch: delete}]
`
	files := renderWith(t, plainPod, []string{base, own})
	files.mustHold(t, "image: own/library/app", "serviceAccountName: own", "name: KEPT", "hostname: own")
	if documents := renderWith(t, plainPod, []string{base + "---\n" + configHeader + own}); documents != files || strings.Contains(files.out, "dropped") {
		t.Errorf("two files give\n%v\nand two documents\n%v", files, documents)
	}
}

func TestABadOverlayNamesItsFileLineAndCause(t *testing.T) {
	for overlay, want := range map[string]string{
		"target: {plugin: rey}\n  patch: {}":                                               `b.yaml: line 6: overlays[1].target.plugin: unknown plugin "rey"; did you mean "ray"?`,
		"target: {podSpec: true}":                                                          `b.yaml: line 6: overlays[0].target: unknown field "podSpec"; did you mean "podSpecs"?`,
		"target: {podSpecs: true}\n  patch: {toleration: [{}]}":                            `b.yaml: line 7: overlays[1].patch: unknown field "toleration"; did you mean "tolerations"?`,
		"target: {podSpecs: true}\n  patch: {containers: [{name: '*', imag: x}]}":          `unknown field "containers[0].imag"; did you mean "image"?`,
		"target: {podSpecs: true}\n  patch: [{op: replace, path: /containers, value: []}]": `it left a pod with no containers`,
		"target: {podSpecs: true}\n  patch: {nodeSelector: {a: 1}}":                        "b.yaml: line 7: overlays[1].patch: nodeSelector.a: want text; put 1 in quotes",
		"patch: {tolerations: []}":                                                         "set target.podSpecs",
		"patch: {metadata: {namespace: other}}":                                            "line 6: overlays[1].patch: an overlay cannot change metadata.namespace",
		"patch: {metadata: {labels: {farnode.dev/owner: x}}}":                              "cannot change farnode.dev/owner",
		"patch: [{op: ad, path: /a}]":                                                      `did you mean "add"?`,
		"target: {}":                                                                       "b.yaml: line 5: overlays[1].patch: want a mapping",
		// These show only on a workload.
		"patch: [{op: replace, path: /metadata/namespace, value: x}]":             `Pod p: overlay "bad" failed: it may not change metadata.namespace`,
		"patch: [{op: add, path: /metadata/labels/farnode.dev~1owner, value: x}]": "it may not set farnode.dev/owner",
		"patch: [{op: add, path: /metadata/ownerReferences, value: [{name: x}]}]": "it may not change metadata.ownerReferences",
		"patch: [{op: remove, path: /spec/nothing}]":                              `overlay "bad" failed`,
		"patch: [{op: add, path: /spec/containers/0/imag, value: x}]":             `unknown field "spec.containers[0].imag"`,
	} {
		got := renderWith(t, plainPod, []string{"overlays: [{name: good, patch: {}}]", "overlays:\n- name: bad\n  " + overlay + "\n"})
		if got.code == 0 || got.out != "" || strings.Count(got.errs, "\n") != 1 || !strings.Contains(got.errs, want) {
			t.Errorf("%s: got %+v, want %q", overlay, got, want)
		}
	}
}

func TestTheFlyteExampleLeavesNothingOfTheHost(t *testing.T) {
	got := renderWith(t, `
apiVersion: v1
kind: Pod
metadata: {name: task}
spec:
  nodeSelector: {farnode.dev/cluster: gke, eks.amazonaws.com/capacityType: SPOT}
  tolerations: [{key: k8s.amazonaws.com/accelerator, value: nvidia-a100}]
  containers:
  - name: task
    image: ecr.example.com/ml/train:1
    args: [--endpoint, "flyte-grpc.flyte:8089"]
    env: [{name: FLYTE_AWS_ENDPOINT, value: "http://minio.flyte.svc.cluster.local:9000"}]
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: task}
spec:
  image: ecr.example.com/ml/spark:1
  arguments: ["flyte-grpc.flyte:8089"]
  sparkConf:
    spark.hadoop.fs.s3a.endpoint: http://minio.flyte.svc.cluster.local:9000
    spark.kubernetes.node.selector.eks.amazonaws.com/capacityType: ON_DEMAND
  driver: {nodeSelector: {farnode.dev/cluster: gke}, env: [{name: DB, value: postgres.data.svc}]}
  executor: {}
`, nil, "--config", flyteConfig)
	got.mustHold(t, "cloud.google.com/gke-provisioning: spot", "value: nvidia-tesla-a100", "image: gar.example.com/project/ml/train:1", "- flyte.example.com:443",
		"value: https://store.example.com", "image: gar.example.com/project/ml/spark:1", "spark.hadoop.fs.s3a.endpoint: https://store.example.com",
		"spark.kubernetes.node.selector.cloud.google.com/gke-provisioning: standard")
	const want = "SparkApplication task: it needs room for cpu=2, memory=2816Mi, pods=2\nSparkApplication task: it names the Service data/postgres"
	if !strings.HasPrefix(got.errs, want) || strings.Count(got.errs, "\n") != 2 {
		t.Errorf("got the notes %q, want only %q", got.errs, want)
	}
}

func TestRenderSaysWhatItCannotRender(t *testing.T) {
	for workload, want := range map[string]string{
		"":                                "found no pod",
		"a: b":                            "needs apiVersion and kind",
		"{apiVersion: v1, kind: Service}": "found no pod",
		strings.Replace(plainPod, "spec: {", "spec: {hostNetwork: true, ", 1): "-: line 1: Pod p: hostNetwork in the pod is not allowed",
	} {
		if got := renderWith(t, workload, []string{""}); got.code == 0 || !strings.Contains(got.errs, want) {
			t.Errorf("%s: got %+v, want %q", workload, got, want)
		}
	}
}
