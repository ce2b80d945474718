package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/test/sandbox"
)

// render runs farnode render on workloads.
func render(t *testing.T, workloads string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), box.FarnodeBinary(t), append([]string{"render", "-f", "-"}, args...)...)
	var errs strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(workloads), &errs
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("farnode render: %v: %s", err, &errs)
	}
	return string(out)
}

func TestAnOverlayChangesOneVariableOfOneRayWorkerGroup(t *testing.T) {
	parallel(t)
	box.Cluster(t, "host").InstallCRDs(t, sandbox.RayJob)
	// No operator acts on RayJobs there.
	west := box.Cluster(t, "west")
	west.InstallCRDs(t, sandbox.RayJob)
	overlay := func(value string) string {
		return `overlays:
- name: gpu-workers
  target: {plugin: ray, selector: {matchLabels: {overlay: "yes"}}}
  patch: {spec: {rayClusterSpec: {workerGroupSpecs: [{groupName: gpu,
    template: {spec: {containers: [{name: ray, env: [{name: B, value: ` + value + `}]}]}}}]}}}
`
	}
	r := newRig(t, setup{remote: west, plugins: "ray", config: overlay("changed")})
	const template = `template: {spec: {nodeSelector: {farnode.dev/cluster: $NODE},
  containers: [{name: side, image: s}, {name: ray, image: r,
  resources: {limits: {cpu: "0.5"}}, env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]}]}}`
	for name, labels := range map[string]string{"plain": "{}", "patched": `{overlay: "yes"}`} {
		r.apply(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: ` + name + `, labels: ` + labels + `},
  spec: {entrypoint: run, rayClusterSpec: {
  headGroupSpec: {` + template + `}, workerGroupSpecs: [{groupName: cpu, ` + template + `}, {groupName: gpu, ` + template + `},
    {groupName: last, ` + template + `}]}}}`)
	}
	copyOf := func(name string) (copied *unstructured.Unstructured) {
		sandbox.Eventually(t, func() (err error) {
			copied, err = west.Dynamic.Resource(sandbox.RayJob.Resource).
				Namespace(r.remoteNamespace).Get(t.Context(), name, metav1.GetOptions{})
			return err
		})
		return copied
	}
	text := func(value any) string {
		data, err := json.Marshal(value)
		r.must(err)
		return string(data)
	}
	before, gpuOn, _ := strings.Cut(text(copyOf("plain").Object["spec"]), `"groupName":"gpu"`)
	want := before + `"groupName":"gpu"` + strings.Replace(gpuOn, `"value":"b"`, `"value":"changed"`, 1)
	patched := copyOf("patched")
	r.equal("the spec", text(patched.Object["spec"]), want)

	var rendered unstructured.Unstructured
	r.must(yaml.Unmarshal([]byte(render(t, r.kubectl("get", "rayjob/patched", "-o", "yaml"),
		"--config", r.farnode.ConfigFile, "--node-name", r.node,
		"--remote-namespace", r.remoteNamespace,
		"--host-uid", r.kubectl("get", "namespace/kube-system", "-o", "jsonpath={.metadata.uid}"))), &rendered))
	seen := func(o *unstructured.Unstructured) string {
		return text([]any{o.GetNamespace(), o.GetName(), o.GetLabels(), o.GetAnnotations(), o.GetFinalizers(), o.Object["spec"]})
	}
	// Only the host has the key to this one.
	unstructured.RemoveNestedField(patched.Object, "metadata", "annotations", "farnode.dev/sent")
	r.equal("what render prints", seen(&rendered), seen(patched))

	// A running job keeps the overlay that it was sent with, even when the host changes something else.
	r.reconfigure(overlay("newer"))
	r.kubectl("patch", "rayjob/patched", "--type=merge", "-p", `{"spec":{"entrypoint":"walk"}}`)
	sandbox.Eventually(t, func() error { return wantThat(copyOf("patched").GetGeneration() > 1, "the change has not arrived") })
	r.equal("the spec after a reload", text(copyOf("patched").Object["spec"]), strings.Replace(want, `"run"`, `"walk"`, 1))
}

func TestKustomizeMergesTheConfigAsFarnodeDoes(t *testing.T) {
	parallel(t)
	const dir = "../../manifests/config/kustomize/"
	built := filepath.Join(t.TempDir(), "built.yaml")
	text := box.Cluster(t, "host").Kubectl(t, "kustomize", "--load-restrictor", "LoadRestrictionsNone", dir+"east")
	if err := os.WriteFile(built, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var pods string
	for _, namespace := range []string{"team-a", "team-b"} {
		pods += "---\n{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: " + namespace + "}, spec: {serviceAccountName: trainer," +
			" containers: [{name: a, image: registry.example.com/a}, {name: b, image: vendor.example.com/b}]}}\n"
	}
	got := render(t, pods, "--config", built)
	if layered := render(t, pods, "--config", dir+"base/config.yaml", "--config", dir+"east/config.yaml"); got != layered {
		t.Errorf("kustomize gives\n%s\nand layers give\n%s", got, layered)
	}
	for text, want := range map[string]bool{
		"east.mirror.example.com/a": true, "mirror.example.com/vendor/b": true,
		"serviceAccountName: a": true, "serviceAccountName: east-b": true,
		"cost-centre": true, "example.com/spot": false,
	} {
		if strings.Contains(got, text) != want {
			t.Errorf("%q should be there: %v\n%s", text, want, got)
		}
	}
}
