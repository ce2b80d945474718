package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAFieldThatIsNewerThanItsDefinitionNeverTakesTheHostsNameToTheRemote(t *testing.T) {
	parallel(t)
	ovens := schema.GroupVersionResource{Group: sandbox.UniqueName(t) + ".example.com", Version: "v1", Resource: "ovens"}
	for _, name := range []string{"host", "east"} {
		c := box.Cluster(t, name)
		c.Apply(t, "", ovenCRD(ovens.Group, "v1", "suspend: {type: boolean}, recipeSecret: {type: string}, flourClaim: {type: string}"))
		sandbox.Eventually(t, func() error {
			served := c.TryKubectl(t, "", "get", "--raw", "/apis/"+ovens.Group+"/v1").Stdout
			return wantThat(strings.Contains(served, "ovens"), "%s serves no ovens", name)
		})
	}
	definitionWith := func(fields string) string {
		return mountedDir(t, "oven.yaml", fmt.Sprintf(`{apiVersion: farnode.dev/v1alpha1, kind: KindDefinition, plugin: oven, %s
  resource: {group: %s, version: v1, kind: Oven, plural: ovens}, succeeded: status.done, failed: status.failed,
  statuses: {failed: {failed: true, note: "${reason}: ${message}"}}}`, fields, ovens.Group))
	}
	// At first the field passes, as every field did under an earlier release.
	lenient, older := definitionWith("harmless: [{path: spec.recipeSecret, because: nobody knew better}],"), definitionWith("")
	r := newDefinedKindRig(t, ovens, setup{plugins: "oven", flags: []string{"--plugin-dir", lenient}, otherRights: true})
	k := routingKind{r.rig, sandbox.Kind{Name: "Oven", Resource: ovens}}
	bake := func(name string) kindsJob {
		return r.submit(ovens, r.expand(`{apiVersion: `+ovens.Group+`/v1, kind: Oven,
  metadata: {name: `+name+`, labels: {farnode.dev/cluster: $NODE}}, spec: {recipeSecret: family}}`))
	}
	bake("bread")
	running := k.awaitForwarded("bread").GetUID()

	r.restartWith("--plugin-dir", older)
	r.awaitStatus(bake("cake"), "{.note}", `Refused: spec.recipeSecret .* Oven.spec.recipeSecret under allow.unknownFields .*`)
	k.checkUnsent("cake")

	k.change("bread", "/spec/suspend", "true")
	k.await(k.copyOf, "bread", "spec.suspend", "true")
	k.change("bread", "/spec/flourClaim", `"mill"`)
	r.awaitEvent("bread", "ChangeRefused", "spec.flourClaim")
	copied, err := k.copyOf("bread")
	r.must(err)
	r.equal("the copy", fmt.Sprint(copied.GetUID(), " ", copied.Object["spec"]), string(running)+" map[recipeSecret:family suspend:true]")

	flags := slices.Concat(r.outsideFlags(), []string{"--plugin-dir", older, "--enabled-plugins", "oven"})
	r.shell().awaitFinding("fields oven", "warn", "a job is refused if it sets spec.flourClaim, spec.recipeSecret", flags...)
	r.shell().awaitFinding("fields", "skip", "the remote's CRDs for oven could not be read", flags...)
}
