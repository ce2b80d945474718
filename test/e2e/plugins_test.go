package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/test/sandbox"
)

// releasedRayCluster is the definition that people installed before the kind was built in. The path starts at the top of the checkout.
const releasedRayCluster = "provider/internal/kinds/testdata/released-raycluster.yaml"

// mountedDir lays a file out as the kubelet does for a ConfigMap.
func mountedDir(t *testing.T, name, text string) string {
	t.Helper()
	dir := t.TempDir()
	for _, err := range []error{
		os.Mkdir(filepath.Join(dir, "..2026"), 0o700),
		os.WriteFile(filepath.Join(dir, "..2026", name), []byte(text), 0o600),
		os.Symlink("..2026", filepath.Join(dir, "..data")),
		os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// newDefinedKindRig adds the rights that docs/tasks/plugins.md lists for a kind that is not built in.
func newDefinedKindRig(t *testing.T, kind schema.GroupVersionResource, s setup) kindsRig {
	t.Helper()
	s.before = func(r *rig, _ *sandbox.FarnodeOptions) {
		r.host.GrantClusterWide(t, r.hostUser,
			sandbox.Rule(kind.Group, kind.Resource, "get list watch patch delete"),
			sandbox.Rule(kind.Group, kind.Resource+"/status", "update"))
		r.remote.Grant(t, r.remoteUser, r.remoteNamespace,
			sandbox.Rule(kind.Group, kind.Resource, "get list watch create update patch delete"))
	}
	r := newRig(t, s)
	return kindsRig{r, "farnode.dev/cluster: " + r.node}
}

func TestACRDThatFarnodeHasNeverHeardOfIsForwardedByItsDefinition(t *testing.T) {
	parallel(t)
	ovens := schema.GroupVersionResource{Group: "bakery.example.com", Version: "v1", Resource: "ovens"}
	for _, name := range []string{"host", "east"} {
		c := box.Cluster(t, name)
		c.Apply(t, "", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ovens.bakery.example.com},
  spec: {group: bakery.example.com, scope: Namespaced, names: {kind: Oven, plural: ovens},
    versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
		sandbox.Eventually(t, func() error {
			return wantThat(strings.Contains(c.TryKubectl(t, "", "get", "--raw", "/apis/bakery.example.com/v1").Stdout, "ovens"),
				"%s serves no ovens", name)
		})
	}
	dir := mountedDir(t, "oven.yaml", `
apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: oven
resource: {group: bakery.example.com, version: v1, kind: Oven, plural: ovens}
pods: [{spec: "spec.trays[].pod"}]
references: [{to: Secret, path: spec.recipe}]
mergeKeys: [{path: spec.trays, key: shelf}]
rewrites: {images: [spec.timerImage]}
succeeded: status.crust == "golden"
failed: status.crust == "burnt"
statuses: {waiting: {note: "${message}"}, failed: {crust: burnt, note: "${reason}"}}`)
	r := newDefinedKindRig(t, ovens, setup{plugins: "oven", flags: []string{"--plugin-dir", dir}, config: `
rewrites: {images: [{from: old.example, to: new.example}]}
overlays: [{name: hotter, target: {kind: Oven}, patch: {spec: {trays: [{shelf: top, heat: 250}]}}}]`})
	bake := func(name string) kindsJob {
		const pod = "{nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: main, image: old.example/bun}]}"
		return r.submit(ovens, r.expand(`{apiVersion: bakery.example.com/v1, kind: Oven, metadata: {name: `+name+`}, spec: {recipe: family,
  timerImage: old.example/timer, trays: [{shelf: low, heat: 180, pod: `+pod+`}, {shelf: top, heat: 180, pod: `+pod+`}]}}`))
	}

	bread := bake("bread")
	r.awaitStatus(bread, "{.note}", ".*family.*")
	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: family}, stringData: {salt: pinch}}`)
	recipe, _, err := unstructured.NestedString(r.awaitJobCopy(bread).Object, "spec", "recipe")
	r.must(err)
	onRemote := func(object, template string) string {
		return r.remote.Kubectl(t, "get", object, "-n", r.remoteNamespace, "-o", "jsonpath="+template)
	}
	r.equal("the copied Secret", onRemote("secret/"+recipe, "{.data.salt}"), "cGluY2g=")
	r.equal("the copy", onRemote("ovens.bakery.example.com/bread", "{.spec.timerImage} {.spec.trays[*].heat} {.spec.trays[1].pod}"),
		`new.example/timer 180 250 {"containers":[{"image":"new.example/bun","name":"main"}],"enableServiceLinks":false}`)
	r.writeStatus(bread, `{"crust": "golden"}`)
	r.awaitMirror(bread, "{.crust}", "golden")
	r.deleteAndAwaitCascade(bread)

	cake := bake("cake")
	r.awaitJobCopy(cake)
	r.remote.Kubectl(t, "delete", "ovens.bakery.example.com/cake", "-n", r.remoteNamespace, "--wait=false")
	r.awaitStatus(cake, "{.crust} {.note}", "burnt Lost")
}

func withoutRace(r *rig, o *sandbox.FarnodeOptions) { o.Binary = box.FarnodeWithoutRace(r) }

func TestAFaultyPluginHoldsUpOnlyTheWorkloadThatItFailsOn(t *testing.T) {
	parallel(t)
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "-C", "../..", "build",
		"-o", filepath.Join(dir, "faulty.wasm"), "./provider/internal/plugins/runner/testdata/faulty/wasm")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r := newRig(t, setup{plugins: "faulty", flags: []string{"--plugin-dir", dir}, before: withoutRace})
	create := func(do string) {
		r.create(do, "true", unschedulable, func(p *corev1.Pod) { p.Annotations = map[string]string{"do": do} })
	}
	faults := map[string]string{
		"panic": "panic: oops", "hang": "it gave no answer within 5s",
		"garble": "its answer cannot be read", "mistype": "json: cannot unmarshal",
		"move": "it may not change metadata.namespace", "mark": "it may not set farnode.dev/owner",
		"own": "it may not change metadata.ownerReferences",
	}
	for do := range faults {
		create(do)
	}
	create("end")
	create("well")
	r.equal("the label of a pod beside them", r.awaitCopy("well").Labels["seen"], r.node)
	r.awaitPod("well", func(p *corev1.Pod) bool { return p.Status.Message == "adjusted" })

	r.awaitEvent("end", "PluginFailed", `plugin "faulty" may not change whether the workload has ended`)
	r.awaitPhase("end", corev1.PodPending)
	r.kubectl("delete", "pod/end")
	awaitGone(r, r.remotePod, "end")

	for do, want := range faults {
		r.awaitEvent(do, "PluginFailed", `plugin "faulty" failed: `+want)
		r.awaitPhase(do, corev1.PodPending)
		r.equal("copies of "+do, r.creations(do), 0)
	}
	r.kubectl("annotate", "pod/panic", "do-")
	r.equal("the label once the plugin copes", r.awaitCopy("panic").Labels["seen"], r.node)
}
