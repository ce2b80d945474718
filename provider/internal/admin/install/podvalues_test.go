package install

import (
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
  extraVolumes: [{name: certs}], extraVolumeMounts: [{name: certs, mountPath: /certs}]}`)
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
	if lacks := usual.Lacks(plan.Pod); len(lacks) != 9 || !slices.Contains(lacks, "extraVolumeMounts /certs") {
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
		"nodeSelektor: {a: b}":                "nodeSelektor",
		"nodeSelector: {a: b}\n---\nb: c":     "a second document",
		"":                                    "is empty",
	} {
		values, err := readValues(t, text)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) || (err == nil && values.NodeSelector["a"] != "b") {
			t.Errorf("%q: got %+v and %v", text, values, err)
		}
	}
}
