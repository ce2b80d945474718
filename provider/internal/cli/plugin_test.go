package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/plugin"
)

const (
	toyDefinition = `apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: toy
resource: {group: example.com, version: v1, kind: Toy, plural: toys}
pods: [{template: "spec.groups[].template"}]
references: [{to: Secret, path: spec.loginSecret}]
mergeKeys: [{path: spec.groups, key: id}]
succeeded: status.phase == "Done"
failed: status.phase == "Broken"
statuses: {waiting: {message: "${message}"}, failed: {phase: Broken}}
`
	toySample = `{apiVersion: example.com/v1, kind: Toy, metadata: {name: t, labels: {farnode.dev/cluster: east}}, status: {phase: Done},
  spec: {loginSecret: s, groups: [{id: a, template: {spec: {containers: [{name: c, image: i}]}}}]}}`
	runtimeHeader = "apiVersion: farnode.dev/v1alpha1\nkind: RuntimePlugin\n"
	indexHeader   = "apiVersion: farnode.dev/v1alpha1\nkind: PluginIndex\nplugins:\n"
	// emptyModule is WebAssembly with nothing in it.
	emptyModule = "\x00asm\x01\x00\x00\x00"
)

// editor is a compiled plugin.
type editor func(*plugin.CopyRequest)

func (editor) Name() string { return "editor" }

func (e editor) Copy(_ context.Context, r *plugin.CopyRequest) error { e(r); return nil }

func farnode(t *testing.T, args string, compiled ...plugin.Plugin) rendering {
	t.Helper()
	var out, errs bytes.Buffer
	code := Main(t.Context(), strings.Fields(args), Streams{Out: &out, Err: &errs}, compiled...)
	return rendering{strings.Join(strings.Fields(out.String()), " "), errs.String(), code}
}

func (r rendering) mustFail(t *testing.T, text string) {
	t.Helper()
	if r.code == 0 || strings.Count(r.errs, "\n") != 1 || !strings.Contains(r.errs, text) {
		t.Errorf("want one line with %q, got %+v", text, r)
	}
}

// inNewDir runs the rest of a test in a directory with these files.
func inNewDir(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOneFlagSwitchesEveryForm(t *testing.T) {
	inNewDir(t, map[string]string{
		"p/toy.yml": toyDefinition, "p/bare.wasm": emptyModule, "p/m.wasm": emptyModule, "p/README.md": "ignored", "p/.hidden.yaml": "ignored",
		"p/two.yaml":  runtimeHeader + "plugin: side\ngrpc: localhost:1\n---\n" + runtimeHeader + "plugin: limited\nwasm: m.wasm\nmemory: 8Mi",
		"config.yaml": configHeader + "pluginDirs: [p]\ntasks: {task-plugins: {enabled-plugins: [container, ray]}}", "pod.yaml": plainPod,
	})
	mark := editor(func(r *plugin.CopyRequest) { r.Copy.Set("yes", "metadata", "labels", "edited") })
	farnode(t, "plugin list --config config.yaml", mark).mustHold(t, "KINDS bare wasm true p/bare.wasm - dask kind false built-in",
		"editor compiled true this program", "limited wasm true p/two.yaml - mpi", "ray kind true", "side grpc true", "toy kind true p/toy.yml toys.example.com/v1")
	farnode(t, "plugin list --plugin-dir p --enabled-plugins toy,editor", mark).mustHold(t, "bare wasm false", "editor compiled true", "side grpc false", "toy kind true")

	const render = "render -f pod.yaml --config config.yaml --enabled-plugins "
	farnode(t, render+"editor --diff", mark).mustHold(t, `+++ after plugin "editor"`, `+ edited: "yes"`)
	if got := farnode(t, render+"toy", mark); got.code != 0 || strings.Contains(got.out, "edited") {
		t.Errorf("a plugin that is off has run: %+v", got)
	}
	farnode(t, render+"bare").mustFail(t, `plugin "bare" (p/bare.wasm): the module has no _start`)
}

func TestAPluginOfOnesOwnTakesThePlaceOfABuiltInOne(t *testing.T) {
	for plugin, text := range map[string]string{
		"ray kind true p/a.yaml toys.example.com": strings.Replace(toyDefinition, "plugin: toy", "plugin: ray", 1),
		"toy kind true p/a.yaml toys.ray.io":      strings.NewReplacer("example.com", "ray.io", "Toy", "RayJob").Replace(toyDefinition),
	} {
		inNewDir(t, map[string]string{"p/a.yaml": text})
		got := farnode(t, "plugin list --plugin-dir p --enabled-plugins ray")
		if got.mustHold(t, plugin); strings.Contains(got.out, "rayjobs.ray.io") {
			t.Errorf("the built-in one is still there:\n%s", got.out)
		}
	}
}

func TestABadPluginDirectoryNamesTheFileAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(toyDefinition, "plugin: toy", "plugin: pod", 1):    `the name "pod" stands for plain pods`,
		strings.Replace(toyDefinition, "plugin: toy", "plugin: My Toy", 1): `"My Toy" is not a plugin's name`,
		strings.Replace(toyDefinition, "mergeKeys", "mergeKey", 1):         `line 7: unknown field "mergeKey"; did you mean "mergeKeys"?`,
		"kind: KindDefiniton":                                   `line 1: kind "KindDefiniton" is not a plugin; did you mean "KindDefinition"?`,
		runtimeHeader + "plugin: a":                             "line 1: give either wasm or grpc",
		runtimeHeader + "plugin: a\nwasm: absent.wasm":          "line 1: stat p/absent.wasm",
		runtimeHeader + "plugin: a\ngrpc: example.com:80":       `line 1: "example.com:80" is not a sidecar's address`,
		runtimeHeader + "plugin: a\nwasm: a.yaml\ntimeout: 1h":  "line 1: timeout must be",
		runtimeHeader + "plugin: a\nwasm: a.yaml\nmemory: 100m": "line 1: memory must be",
	} {
		inNewDir(t, map[string]string{"p/a.yaml": text})
		farnode(t, "plugin list --plugin-dir p").mustFail(t, "p/a.yaml: "+want)
	}
}

func TestNoPluginCanChangeWhoseACopyIsOrWhereItGoes(t *testing.T) {
	inNewDir(t, map[string]string{"p/toy.yaml": toyDefinition, "toy.yaml": toySample})
	const render = "render -f toy.yaml --node-name east --plugin-dir p"
	set := func(value any, field string, more ...string) editor {
		return func(r *plugin.CopyRequest) { r.Copy.Set(value, field, more...) }
	}
	inTemplate := func(value any, fields ...string) editor {
		return func(r *plugin.CopyRequest) { r.Copy.Items("spec", "groups")[0].Set(value, "template", fields...) }
	}
	for want, edit := range map[string]editor{
		"may not change metadata.namespace":       set("other", "metadata", "namespace"),
		"may not change metadata.name":            set("other", "metadata", "name"),
		"may not change metadata.ownerReferences": set([]any{}, "metadata", "ownerReferences"),
		"may not change metadata.finalizers":      set([]any{"a"}, "metadata", "finalizers"),
		"may not change kind":                     set("Secret", "kind"),
		"may not set farnode.dev/source":          set("x", "metadata", "annotations", "farnode.dev/source"),
		"may not set farnode.dev/owner":           inTemplate("x", "metadata", "labels", "farnode.dev/owner"),
		"may not set a namespace or owners":       inTemplate("other", "metadata", "namespace"),
		"left no spec":                            set(1, "spec"),
	} {
		farnode(t, render, edit).mustFail(t, `plugin "editor" failed: it `+want)
	}
	farnode(t, render, inTemplate("none", "spec", "containers")).mustFail(t, `plugin "editor" failed: spec.groups[0].template.spec is not valid`)
	// The marks are added after the plugins, so to drop them all drops nothing.
	if plain, wiped := farnode(t, render), farnode(t, render, set(nil, "metadata", "labels")); plain != wiped || !strings.Contains(plain.out, "farnode.dev/") {
		t.Errorf("without the plugin: %+v\nwith it: %+v", plain, wiped)
	}
}
