package cli

import (
	"strings"
	"testing"
)

func TestRenderKeepsAGenerateNameAndJudgesTheNameThatItMakes(t *testing.T) {
	inNewDir(t, map[string]string{
		"pod.yaml": `{apiVersion: v1, kind: Pod, metadata: {generateName: run-}, spec: {containers: [{name: main, image: a}]}}`,
		// A job's own Service must start with its name.
		"job.yaml": `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {generateName: run-}, spec: {network: {subdomain: -ring},
  replicatedJobs: [{name: a, template: {spec: {template: {spec: {containers: [{name: main, image: a}]}}}}}]}}`,
		"cluster.yaml": `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {generateName: run-},
  spec: {headGroupSpec: {template: {spec: {containers: [{name: main, image: a}]}}}}}`,
	})
	const render = "render --node-name east --remote-namespace shared -f "
	for _, file := range []string{"pod.yaml", "cluster.yaml"} {
		got := farnode(t, render+file)
		if got.mustHold(t, "generateName: run-"); strings.Contains(got.out, "\n  name:") || !strings.Contains(got.errs, "run-xxxxx stands for it") {
			t.Errorf("%s: got\n%s%s", file, got.out, got.errs)
		}
		if diff := farnode(t, render+file+" --diff").out; strings.Contains(diff, "-  generateName") {
			t.Errorf("%s: got\n%s", file, diff)
		}
	}
	if got := farnode(t, render+"job.yaml"); got.code == 0 || !strings.Contains(got.errs, "does not start with the job's name") {
		t.Errorf("got the exit code %d and %s", got.code, got.errs)
	}
}

func TestRenderSaysThatAWorkloadHasNoName(t *testing.T) {
	inNewDir(t, map[string]string{"pod.yaml": `{apiVersion: v1, kind: Pod, metadata: null, spec: {containers: [{name: main, image: a}]}}`})
	if got := farnode(t, "render --node-name east -f pod.yaml"); got.code == 0 || !strings.Contains(got.errs, "neither metadata.name nor") {
		t.Errorf("got the exit code %d and %s", got.code, got.errs)
	}
}

func TestRenderGoesThroughEveryWorkloadOfEveryFile(t *testing.T) {
	pod := func(name, fields string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {containers: [{name: main, image: a}], " + fields + "}}"
	}
	inNewDir(t, map[string]string{
		"a.yaml": strings.Join([]string{
			pod("first", "hostNetwork: true"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}",
			"{apiVersion: ray.io/v1alpha1, kind: RayJob, metadata: {name: old}}",
			"{apiVersion: v1, kind: List, items: [" + pod("second", "") + ", " + pod("third", "hostPID: true") + "]}",
		}, "\n---\n"),
		"b.yaml": pod("fourth", ""),
	})
	got := farnode(t, "render --node-name east -f a.yaml -f b.yaml")
	for _, want := range []string{
		"a.yaml: line 1: Pod first: hostNetwork", "a.yaml: line 7: Pod third: hostPID", "2 workloads cannot be rendered",
		"ConfigMap settings: skipped", "RayJob old: skipped, as farnode reads this kind as ray.io/v1",
	} {
		if !strings.Contains(got.errs, want) {
			t.Errorf("want %q in:\n%s", want, got.errs)
		}
	}
	if got.code == 0 || !strings.Contains(got.out, "name: second") || !strings.Contains(got.out, "name: fourth") {
		t.Errorf("got the exit code %d and:\n%s", got.code, got.out)
	}
}
