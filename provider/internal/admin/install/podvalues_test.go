package install

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
)

func readValues(t *testing.T, text string) (PodValues, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadPodValues(file)
}

func TestPodValuesAreFoundAgainInTheDeploymentAndCanBeTakenOut(t *testing.T) {
	given, err := readValues(t, `{resources: {limits: {memory: 1Gi}}, nodeSelector: {a: b}, tolerations: [{key: c}], priorityClassName: high,
  podAnnotations: {d: e}, extraEnv: [{name: F}], extraContainers: [{name: side, readinessProbe: {tcpSocket: {port: 80}}}],
  extraVolumes: [{name: certs}], extraVolumeMounts: [{name: certs, mountPath: /certs}, {name: log-scratch, mountPath: /cache}]}`)
	if err != nil {
		t.Fatal(err)
	}
	plan := planFor(t, "east")
	usual, plain := plan.Pod, plan.deployment().Spec.Template
	plan.Pod = usual.With(given)
	pod := plan.deployment().Spec.Template
	if found := podValuesOf(&pod); !equality.Semantic.DeepEqual(found, plan.Pod) {
		t.Errorf("found %+v, want %+v", found, plan.Pod)
	}
	if lacks := usual.Lacks(plan.Pod); len(lacks) != 10 || !slices.Contains(lacks, "extraVolumeMounts /certs") {
		t.Errorf("what goes is %q", lacks)
	}
	if !usual.TakeFrom(&pod, plan.Pod) || !equality.Semantic.DeepEqual(pod, plain) || usual.TakeFrom(&pod, plan.Pod) {
		t.Errorf("without them, the pod is %+v", pod)
	}
}

func TestAFileOfPodValuesIsReadAsEditorsSaveItOrRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffnodeSelector:\r\n  a: b\r\n":   "",
		"# mine\n---\nnodeSelector: {a: b}\n": "",
		"nodeSelektor: {a: b}":                `line 1: unknown field "nodeSelektor"`,
		"nodeSelector:\n  a:\n":               "nodeSelector.a has no value",
		"nodeSelector: {a: b}\n---\nb: c":     "a second document",
		"":                                    "is empty",
	} {
		values, err := readValues(t, text)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) || (err == nil && values.NodeSelector["a"] != "b") {
			t.Errorf("%q: got %+v and %v", text, values, err)
		}
	}
}

func TestPodValuesMeanWhatWasTyped(t *testing.T) {
	values, err := readValues(t, `{nodeSelector: {gpu: yes}, extraEnv: [{name: A, value: 1.10}, {name: B, value: 010}],
  extraContainers: [{name: a, livenessProbe: {tcpSocket: {port: 80}}, readinessProbe: {tcpSocket: {port: web}}}],
  extraVolumes: [{name: a, secret: {defaultMode: 0400, items: [{key: a, path: a, mode: 0440}]}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(values)
	for _, want := range []string{`"gpu":"yes"`, `"1.10"`, `"010"`, `"port":80`, `"port":"web"`, `"defaultMode":256`, `"mode":288`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %s (%v)", text, want, err)
		}
	}
}

func TestPodValuesMayNotTakeFarnodesOwnNames(t *testing.T) {
	for _, text := range []string{"extraVolumes: [{name: config}]", "extraEnv: [{name: POD_IP}]", "extraContainers: [{name: farnode}]"} {
		values, err := readValues(t, text)
		if err != nil {
			t.Fatal(err)
		}
		plan := planFor(t, "east")
		plan.Pod = values
		if err := plan.CheckPod(); err == nil || !strings.Contains(err.Error(), "use that name already") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
