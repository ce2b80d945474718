package kinds

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const smallest = `
apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: toy
resource: {group: example.com, version: v1, kind: Toy, plural: toys}
succeeded: status.phase == "Done"
failed: status.phase == "Broken"
statuses: {failed: {phase: Broken}}`

func parseWith(t *testing.T, change string) (*Definition, error) {
	t.Helper()
	fields := object(t, smallest)
	maps.Copy(fields, object(t, change))
	data, err := yaml.Marshal(fields)
	if err != nil {
		t.Fatal(err)
	}
	return Parse("toy.yaml", data)
}

func builtins(t *testing.T) map[string]*Definition {
	t.Helper()
	definitions, err := Builtin()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*Definition{}
	for _, d := range definitions {
		byName[d.Resource.Kind+"."+d.Resource.Version] = d
	}
	return byName
}

func TestAFaultyDefinitionIsRejectedWithItsFileAndTheCause(t *testing.T) {
	if _, err := parseWith(t, "{}"); err != nil {
		t.Fatal(err)
	}
	for change, want := range map[string]string{
		`harmless: [{path: spec.a}]`:                                  "harmless[0] needs a path and a because",
		`references: [{to: Secret, path: spec.a, format: fieldPath}]`: "only for a NodeLabel",
		`kind: Config`:                      "kind: KindDefinition",
		`plugin: ""`:                        "plugin is missing",
		`resource: {kind: Toy}`:             "need a version, a kind and a plural",
		`podOwners: [{kind: Job}]`:          "need a version, a kind and a plural",
		`podOwner: []`:                      `"podOwners"`,
		`pods: [{}]`:                        "pods[0] needs either template or spec",
		`pods: [{template: a, spec: b}]`:    "pods[0] needs either template or spec",
		`pods: [{template: "a[0]"}]`:        "not a path",
		`pods: [{spec: a.*, container: c}]`: "a.* is written to",
		`managedBy: "a[].b"`:                "a[].b is written to",
		`mergeKeys: [{path: a}]`:            "mergeKeys[0] needs a path and a key",
		`defaultAccounts: [{path: a.*}]`:    "a.* is written to",

		`references: [{to: Secret}]`:                         "references[0] has no path",
		`references: [{to: secret, path: a}]`:                `to is "secret"`,
		`references: [{to: Secret, path: a, format: csv}]`:   `format is "csv"`,
		`references: [{to: Secret, path: a, format: inKey}]`: "inKey needs a path that ends in",

		`services: [{jobLabel: a}]`:               "services[0].jobLabel needs a spec",
		`services: [{metadata: [a.annotations]}]`: `services[0].metadata: "a.annotations" must lead to the entries of a map`,
		`pods: [{template: a, labelKeys: [b]}]`:   `pods[0]: "b" must lead to the entries of a map`,

		`pods: [{spec: a, implied: {}}]`:                                                      "implied needs a template",
		`pods: [{template: a, implied: {spec: {}}}]`:                                          "needs a first container",
		`pods: [{template: a, implied: {spec: {container: []}}}]`:                             "implied: spec: ",
		`pods: [{template: a, implied: {spec: {containers: [{}]}}}]`:                          "imageFrom is missing",
		`pods: [{template: a, implied: {spec: {containers: [{}]}, imageFrom: b, when: "1"}}]`: "is not a condition",

		`refuse: [{path: a}]`:                            "refuse[0] needs a path and a because",
		`refuse: [{path: a, because: b, matching: "("}]`: "refuse[0].matching: ",
		`sharing: {refuse: [{path: a}]}`:                 "sharing.refuse[0] needs a path and a because",
		`operatorClaims: [{unless: [a]}]`:                "operatorClaims[0].path is missing",

		`succeeded: "status.phase =="`:     "succeeded: ",
		`succeeded: ""`:                    "succeeded: it is missing",
		`failed: "1 + 1"`:                  "is not a condition",
		`failed: metadata.name == "a"`:     "undeclared reference",
		`statuses: {failed: {phase: Sad}}`: "statuses.failed does not make",
		`statuses: {failed: {phase: Broken}, waiting: {phase: Done}}`: "statuses.waiting reads as an end",
	} {
		_, err := parseWith(t, change)
		if err == nil || !strings.HasPrefix(err.Error(), "toy.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", change, err, want)
		}
	}
}

func TestARefusalCanBeLimitedToSomeValues(t *testing.T) {
	d, err := parseWith(t, `refuse: [{path: "modes[]", matching: ^client$, because: b}]`)
	if err != nil {
		t.Fatal(err)
	}
	if found := d.Refuse[0].Path.Find(object(t, `modes: [cluster, client]`)); len(found) != 1 || found[0].Where != "modes[1]" {
		t.Errorf("it finds %v", found)
	}
}

func TestThesePluginsAreBuiltInAndFlytesMPIJobComesFirst(t *testing.T) {
	definitions, err := Builtin()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, d := range definitions {
		got = append(got, d.Plugin+" "+d.Resource.String()+" "+d.Resource.Version)
	}
	want := []string{
		"dask daskjobs.kubernetes.dask.org v1",
		"jax jaxjobs.kubeflow.org v1",
		"jobset jobsets.jobset.x-k8s.io v1alpha2",
		"leaderworkerset leaderworkersets.leaderworkerset.x-k8s.io v1",
		"mpi mpijobs.kubeflow.org v1",
		"mpi mpijobs.kubeflow.org v2beta1",
		"paddle paddlejobs.kubeflow.org v1",
		"pytorch pytorchjobs.kubeflow.org v1",
		"ray rayjobs.ray.io v1",
		"raycluster rayclusters.ray.io v1",
		"raycronjob raycronjobs.ray.io v1",
		"rayservice rayservices.ray.io v1",
		"scheduledspark scheduledsparkapplications.sparkoperator.k8s.io v1beta2",
		"spark sparkapplications.sparkoperator.k8s.io v1beta2",
		"tensorflow tfjobs.kubeflow.org v1",
		"trainjob trainjobs.trainer.kubeflow.org v1alpha1",
		"xgboost xgboostjobs.kubeflow.org v1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
