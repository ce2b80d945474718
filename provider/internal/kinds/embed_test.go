package kinds

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestADefinitionTakesOverWhatItEmbedsAndCanBeStored(t *testing.T) {
	before := fmt.Sprint(builtins(t)["RayJob.v1"].paths())
	written, err := parseWith(t, `
embeds:
- {builtin: ray, spec: 'spec["first-step"].job', metadata: spec.about}
- {builtin: raycluster, spec: spec.spare}
pods:
- template: spec.spare.headGroupSpec.template
  demand: {adds: ['{"containers": [{"name": spec.helper}]}']}
references: [{to: Secret, path: spec.login}]`)
	if err != nil {
		t.Fatal(err)
	}
	d, err := Parse("stored", []byte(written.Text()))
	if err != nil {
		t.Fatal(err)
	}
	toy := object(t, strings.ReplaceAll(`
metadata: {labels: {ray.io/priority-class-name: outer}}
spec:
  login: own
  helper: helper
  # These are not the embedded specs' fields.
  submissionMode: HTTPMode
  enableInTreeAutoscaling: true
  about: {labels: {ray.io/priority-class-name: inner}}
  first-step:
    job:
      rayClusterSpec: {enableInTreeAutoscaling: true, authOptions: {secretName: nested}, HEAD}
  spare: {authOptions: {secretName: direct}, HEAD}`, "HEAD", "headGroupSpec: {template: {spec: {containers: [{name: ray}]}}}"))

	var names []string
	for _, reference := range d.References {
		for _, place := range reference.Path.Find(toy) {
			names = append(names, fmt.Sprint(place.Value))
		}
	}
	if want := []string{"nested", "inner", "direct", "outer", "own"}; !slices.Equal(names, want) {
		t.Errorf("it refers to %q, want %q", names, want)
	}
	groups, err := d.PodGroups(toy)
	var pods []string
	for _, group := range groups {
		pod := fmt.Sprint(group.Count)
		for _, c := range group.Spec.Containers {
			pod += " " + c.Name
		}
		pods = append(pods, pod)
	}
	if want := []string{"1 ray autoscaler", "1 ray-job-submitter", "1 ray helper"}; err != nil || !slices.Equal(pods, want) {
		t.Errorf("its pods are %q (%v), want %q", pods, err, want)
	}
	if !d.ManagedBy.IsZero() || len(d.PodOwners) > 0 || len(d.Sharing.ServiceSuffixes) > 0 {
		t.Errorf("it has taken over what is only true of the embedded kinds' own objects: %+v", d)
	}
	if after := fmt.Sprint(builtins(t)["RayJob.v1"].paths()); after != before {
		t.Errorf("the built-in definition has changed to %s", after)
	}
}

func TestAFaultyEmbedIsRejectedWithTheCause(t *testing.T) {
	const head = `embeds: [{builtin: raycluster, spec: spec.a}], pods: [{template: spec.a.headGroupSpec.template, `
	for change, want := range map[string]string{
		`embeds: [{builtin: toy, spec: spec.a}]`:                               `embeds[0]: builtin is "toy"; choose from [dask `,
		`embeds: [{builtin: ../builtin/ray, spec: spec.a}]`:                    "choose from",
		`embeds: [{builtin: ray}]`:                                             `embeds[0]: spec is ""`,
		`embeds: [{builtin: ray, spec: "spec.a[]"}]`:                           "without [] or *",
		`embeds: [{builtin: ray, spec: status.a}]`:                             "within spec",
		`embeds: [{builtin: ray, spec: spec.a, metadata: spec.*}]`:             `metadata is "spec.*"`,
		"{" + head + `container: main}]}`:                                      "only demand.adds",
		"{" + head + `demand: {count: "2", adds: ["{}"]}}]}`:                   "only demand.adds",
		`embeds: [{builtin: ray, spec: spec.a}, {builtin: ray, spec: spec.a}]`: "describes spec.a.rayClusterSpec.headGroupSpec.template already",
	} {
		if _, err := parseWith(t, change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", change, err, want)
		}
	}
}

func TestOnlyTheVariableSpecIsMovedInAnExpression(t *testing.T) {
	for expression, want := range map[string]string{
		`has(spec.a) ? spec.?b : spec`:             `has(spec.x["y-z"].a) ? spec.x["y-z"].?b : spec.x["y-z"]`,
		`group.spec.?spec + "spec.é" + spec.specs`: `group.spec.?spec + "spec.é" + spec.x["y-z"].specs`,
		"[1].map(n,\n  n + spec.a) // spec":        "[1].map(n,\n  n + spec.x[\"y-z\"].a) // spec",
	} {
		if got, err := withSpecAt(mustPath(t, "spec.x.y-z"), expression); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", expression, got, err, want)
		}
	}
}
