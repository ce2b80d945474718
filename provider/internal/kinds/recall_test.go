package kinds

import (
	"fmt"
	"testing"
)

func TestWhichDefinitionFollowsTheJobsOfAPluginThatIsOff(t *testing.T) {
	const rayJobs = "rayjobs.ray.io"
	own := func(plugin string) string {
		return `{apiVersion: farnode.dev/v1alpha1, kind: KindDefinition, plugin: ` + plugin + `,
  resource: {group: ray.io, version: v1, kind: RayJob, plural: rayjobs},
  succeeded: "false", failed: has(status.failed), statuses: {failed: {failed: true}}}`
	}
	builtin, err := Builtin()
	if err != nil {
		t.Fatal(err)
	}
	inFile, err := Parse("file.yaml", []byte(own("in-file")))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		resource, text string
		present        []*Definition
		want           string
	}{
		"a built-in one":                       {rayJobs, "", builtin, "[ray] false"},
		"a built-in one whose name is taken":   {rayJobs, "", nil, "[ray] false"},
		"the user's file":                      {rayJobs, own("stored"), []*Definition{inFile}, "[in-file] false"},
		"the stored one, once that has gone":   {rayJobs, own("stored"), builtin, "[stored] false"},
		"a built-in one, if that is unsound":   {rayJobs, "{", builtin, "[ray] true"},
		"none, if a later release had its own": {"toys.example.com", "", builtin, "[] true"},
	} {
		definitions, err := Recall(c.resource, c.text, c.present)
		var plugins []string
		for _, d := range definitions {
			plugins = append(plugins, d.Plugin)
		}
		if got := fmt.Sprint(plugins, err != nil); got != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
}
