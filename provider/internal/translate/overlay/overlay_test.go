package overlay

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

const job = `{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j, namespace: team, labels: {app: a}}, spec: {
  submitterPodTemplate: {spec: {containers: [{name: main, image: old}]}},
  rayClusterSpec: {workerGroupSpecs: [{groupName: a}, {groupName: b}]}}}`

func parse(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// adapt runs a config, given as YAML, on job.
func adapt(t *testing.T, text string) (map[string]any, error) {
	t.Helper()
	definitions, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	ray := definitions[slices.IndexFunc(definitions, func(d *kinds.Definition) bool { return d.Plugin == "ray" })]
	adapter := Adapter{Config: &config.Config{}}
	if err := yamlfile.Decode("config.yaml", []byte(text), adapter.Config); err != nil {
		t.Fatal(err)
	}
	return adapter.Copy(t.Context())(ray, parse(t, job), parse(t, job))
}

func TestRewritesAndOverlaysChangeWhatTheyTarget(t *testing.T) {
	const label = "patch: {metadata: {labels: {app: b}}}"
	for text, change := range map[string]struct{ old, new string }{
		"overlays: [{target: {plugin: ray, namespaces: [t*], selector: {matchLabels: {app: a}}}, " + label + "}]": {"app: a", "app: b"},
		"overlays: [{target: {plugin: spark}, " + label + "}]":                                                    {},
		"overlays: [{target: {namespaces: [other]}, " + label + "}]":                                              {},
		"overlays: [{target: {selector: {matchLabels: {app: z}}}, " + label + "}]":                                {},

		"overlays: [{patch: [{op: replace, path: /metadata/labels/app, value: b}]}]": {"app: a", "app: b"},

		"overlays: [{patch: {spec: {rayClusterSpec: {workerGroupSpecs: [{groupName: b, v: w}]}}}}]": {"groupName: b", "groupName: b, v: w"},
		// The overlay comes second, so its image is not rewritten.
		`{rewrites: {images: [{from: old, to: mirror}, {from: new, to: mirror}]},
  overlays: [{target: {podSpecs: true}, patch: {containers: [{name: "*", image: new}]}}]}`: {"image: old", "image: new"},
		"rewrites: {images: [{from: old, to: mirror}]}": {"image: old", "image: mirror"},
	} {
		got, err := adapt(t, text)
		want := parse(t, strings.Replace(job, change.old, change.new, 1))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v and %v", text, got, err)
		}
	}
}

func TestAnOverlayThatChangesWhatOrWhoseACopyIsMakesItWait(t *testing.T) {
	template := func(patch string) string { return "{spec: {submitterPodTemplate: " + patch + "}}" }
	for patch, want := range map[string]string{
		"{spec: null}":                                           "it left no spec",
		"{kind: Other}":                                          "it may not change kind",
		"{metadata: {namespace: other}}":                         "it may not change metadata.namespace",
		"{metadata: {labels: {a: [b]}}}":                         "metadata.labels must hold only text",
		"{metadata: {annotations: {farnode.dev/node: a}}}":       "it may not set farnode.dev/node",
		template("{metadata: {labels: {farnode.dev/owner: a}}}"): "it may not set farnode.dev/owner",
		template("{metadata: {namespace: other}}"):               "it may not set a namespace or owners",
		template("{spec: {containers: null}}"):                   "it left a pod with no containers",
		template("{spec: {hostPID: maybe}}"):                     "is not valid in a pod",
	} {
		_, err := adapt(t, "overlays: [{name: o, patch: "+patch+"}]")
		waits := fault.As(err) != nil && fault.As(err).Reason == fault.OverlayFailed && !fault.IsTerminal(err)
		if !waits || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want to wait because %s", patch, err, want)
		}
	}
}
