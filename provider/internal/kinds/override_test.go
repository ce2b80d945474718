package kinds

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAFaultyOverrideOrRuntimeIsRejectedWithTheCause(t *testing.T) {
	pods := func(template, override string) string {
		return `pods: [{template: "` + template + `", override: {` + override + `}}]`
	}
	good := pods("spec.a[]", `of: "spec.a[].name", fields: [volumes]`)
	for change, want := range map[string]string{
		good:          "runtime and an override under pods need each other",
		"runtime: {}": "runtime and an override under pods need each other",

		pods("spec.a", "of: spec.a.name"):               "its paths need a []",
		pods("spec.a[]", ""):                            "of must lead to a field within spec.a[]",
		pods("spec.a[]", `of: "spec.a[].names[]"`):      "of must lead to a field within spec.a[]",
		pods("spec.a[].b[]", `of: "spec.a[].b[].name"`): "addUnder is needed",
		pods("spec.a[]", `of: "spec.a[].name"`):         "fields is missing",

		good + "\nruntime: {missing: '('}":                             "runtime.missing",
		good + "\nruntime: {pods: [{name: a, probe: {path: spec.b}}]}": "probe needs a path",
		good + "\nruntime: {pods: [{}]}":                               "runtime.pods[0].name is missing",
		good + "\nruntime: {pods: [{name: a, env: spec.env}]}":         "env needs a container",
		good + "\nruntime: {pods: [{name: a, demand: {count: '('}}]}":  "runtime.pods[0].demand.count",

		"managedByDefault: a":                 "managedByDefault needs managedBy",
		"children: {sameName: [Job]}":         `"Job" is not a kind under podOwners`,
		"references: [{to: Object, path: a}]": "needs a kind",
	} {
		if _, err := parseWith(t, change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", change, err, want)
		}
	}
}

func TestAnEmbeddedKindBringsItsRuntime(t *testing.T) {
	d, err := parseWith(t, "embeds: [{builtin: trainjob, spec: spec.job}]")
	if err != nil {
		t.Fatal(err)
	}
	job := object(t, "spec: {job: {trainer: {numNodes: 3}, initializer: {model: {}}}}")
	if err := d.LayOut(job, d.GuessedOutline(job)); err != nil {
		t.Fatal(err)
	}
	if got := d.OutlineOf(job); d.Pods[got.Form].List() != "spec.job.runtimePatches" || !slices.Equal(got.Pods, []string{"model-initializer", "node"}) {
		t.Errorf("got the outline %v, of %v", got, job)
	}
	if groups, err := d.PodGroups(job); err != nil || len(groups) != 2 || groups[1].Count != 3 {
		t.Errorf("got %v, %v", groups, err)
	}
}

// The newest CRD is checked with those of the other kinds.
func TestTrainJobsDefinitionMatchesTheCRDsOfOlderTrainers(t *testing.T) {
	d := builtins(t)["TrainJob.v1alpha1"]
	for _, release := range []string{"v2.0.0", "v2.1.0"} {
		out, err := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", trainer.path+"@"+release).Output()
		var downloaded struct{ Dir string }
		if err != nil || json.Unmarshal(out, &downloaded) != nil {
			t.Fatalf("downloading Trainer %s: %v\n%s", release, err, out)
		}
		crd, err := ReadCRD("crd.yaml", read(t, filepath.Join(downloaded.Dir, "manifests/base/crds/trainer.kubeflow.org_trainjobs.yaml")), d.Resource)
		if err != nil {
			t.Fatal(err)
		}
		var report Report
		report.CheckCRD(d, crd)
		for _, finding := range slices.Concat(report.Problems, report.Warnings) {
			t.Errorf("%s: %s", release, finding)
		}
	}
}
