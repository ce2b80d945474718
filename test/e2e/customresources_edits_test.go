package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	workersPath    = "/spec/rayClusterSpec/workerGroupSpecs/0"
	workersEnvPath = workersPath + "/template/spec/containers/0/env"
)

// changeCopy applies one operation of a JSON Patch to a copy, as somebody on the remote would.
func (k routingKind) changeCopy(name, operation, path, value string) {
	k.Helper()
	_, err := k.remote.Dynamic.Resource(k.kind.Resource).Namespace(k.remoteNamespace).Patch(k.Context(), name, types.JSONPatchType,
		fmt.Appendf(nil, `[{"op": %q, "path": %q, "value": %s}]`, operation, path, value), metav1.PatchOptions{})
	k.must(err)
}

// submitScaled forwards a RayJob whose workers have that many variables of that size, which do not compress.
// The remote then scales the workers, and gives them a variable of its own.
func (k routingKind) submitScaled(name string, variables, size int) {
	k.Helper()
	var env []string
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, size*3/4)
	for i := range variables {
		_, _ = random.Read(value) // It never fails.
		env = append(env, fmt.Sprintf("{name: V%d, value: %q}", i, base64.StdEncoding.EncodeToString(value)))
	}
	job := routingRayJob(name, "", routingSelected, "")
	k.apply(strings.Replace(job, "image: none}]}}}]", "image: none, env: ["+strings.Join(env, ", ")+"]}]}}}]", 1))
	k.awaitForwarded(name)
	k.changeCopy(name, "add", workersPath+"/replicas", "7")
	k.changeCopy(name, "add", workersEnvPath+"/-", `{"name": "THEIRS"}`)
}

// awaitSummary waits until the copy's suspend, entrypoint, replicas and variables are these. Of long values it takes the name only.
func (k routingKind) awaitSummary(name, want string) {
	k.Helper()
	parityAwait(k.rig, "the copy of "+name, want, func() (any, error) {
		copied, err := k.copyOf(name)
		if err != nil {
			return nil, err
		}
		groups, _, _ := unstructured.NestedSlice(copied.Object, "spec", "rayClusterSpec", "workerGroupSpecs")
		workers := groups[0].(map[string]any)
		containers, _, _ := unstructured.NestedSlice(workers, "template", "spec", "containers")
		words := []string{k.field(copied, "spec.suspend"), k.field(copied, "spec.entrypoint"), fmt.Sprint(workers["replicas"])}
		for _, item := range containers[0].(map[string]any)["env"].([]any) {
			variable := item.(map[string]any)
			word := variable["name"].(string)
			if value, _ := variable["value"].(string); value != "" && len(value) < 10 {
				word += "=" + value
			}
			words = append(words, word)
		}
		return strings.Join(words, " "), nil
	})
}

func TestEditsArriveWhateverAJobsSizeAndWhateverBecomesOfItsAnnotation(t *testing.T) {
	parallel(t)
	_, _, west := rayAndSparkClusters(t)
	// On a busy machine, the race detector makes a mebibyte take longer than one attempt may.
	r := newRig(t, setup{remote: west, plugins: "ray", before: withoutRace})
	const sentPath = "/metadata/annotations/farnode.dev~1sent"
	sizes := map[string]int{"small": 20, "of-209-kib": 209 << 10 / 3, "of-a-mib": 1 << 20 / 3}

	r.runSteps(step{"jobs are forwarded, and one that loses the annotation gets it back and takes an edit", func(r *rig) {
		ray := routingKind{r, sandbox.RayJob}
		ray.submitScaled("erased", 1, 20)
		ray.changeCopy("erased", "remove", sentPath, "null")
		parityAwait(r, "whether the annotation is back", "true", func() (any, error) {
			copied, err := r.remote.Dynamic.Resource(ray.kind.Resource).Namespace(r.remoteNamespace).Get(r.Context(), "erased", metav1.GetOptions{})
			return err == nil && copied.GetAnnotations()["farnode.dev/sent"] != "", err
		})
		ray.change("erased", "/spec/entrypoint", `"new"`)
		ray.awaitSummary("erased", `null "new" 7 V0 THEIRS`)
		for name, size := range sizes {
			ray.submitScaled(name, 3, size)
		}
	}}, step{"edits from while farnode was down arrive, and what the remote wrote stays", func(r *rig) {
		ray := routingKind{r, sandbox.RayJob}
		r.farnode.Kill()
		ray.changeCopy("erased", "remove", sentPath, "null")
		ray.change("erased", "/spec/suspend", "true")
		for name := range sizes {
			r.kubectl("patch", "rayjob/"+name, "--type=json", "--output=name", "-p", `[{"op": "add", "path": "/spec/suspend", "value": true},
  {"op": "add", "path": "`+workersEnvPath+`/0/value", "value": "new"}, {"op": "remove", "path": "`+workersEnvPath+`/1"}]`)
		}
		r.farnode.Restart()
		for name := range sizes {
			ray.awaitSummary(name, `true "ls" 7 V0=new V2 THEIRS`)
		}
		ray.awaitSummary("erased", `true "new" 7 V0 THEIRS`)
		r.awaitEvent("erased", "ChangeUncertain", "farnode.dev/sent")
	}}, step{"so do later ones", func(r *rig) {
		ray := routingKind{r, sandbox.RayJob}
		for name, want := range map[string]string{"erased": `false "new" 2 V0 THEIRS`, "of-a-mib": `false "ls" 2 V0=new V2 THEIRS`} {
			ray.change(name, "/spec/suspend", "false")
			ray.change(name, workersPath+"/replicas", "2")
			ray.awaitSummary(name, want)
		}
	}})
}
