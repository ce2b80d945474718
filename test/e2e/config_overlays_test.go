package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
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

// reconfigure saves another config, and waits until farnode has taken it.
func (r *rig) reconfigure(config string) {
	r.Helper()
	taken := func() int { return strings.Count(r.farnode.Log(), "the changed config is in force") }
	before := taken()
	r.must(os.WriteFile(r.farnode.ConfigFile, []byte(configHeader+config), 0o600))
	sandbox.Eventually(r, func() error { return wantThat(taken() > before, "the config has not been taken") })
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
  patch: {spec: {rayClusterSpec: {workerGroupSpecs: [{groupName: gpu, template: {spec: {containers: [{name: ray, env: [{name: B, value: ` + value + `}]}]}}}]}}}
`
	}
	r := newRig(t, setup{remote: west, plugins: "ray", config: overlay("changed")})
	const template = `template: {spec: {nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: side, image: s}, {name: ray, image: r,
  resources: {limits: {cpu: "0.5"}}, env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]}]}}`
	for name, labels := range map[string]string{"plain": "{}", "patched": `{overlay: "yes"}`} {
		r.apply(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: ` + name + `, labels: ` + labels + `}, spec: {entrypoint: run, rayClusterSpec: {
  headGroupSpec: {` + template + `}, workerGroupSpecs: [{groupName: cpu, ` + template + `}, {groupName: gpu, ` + template + `}, {groupName: last, ` + template + `}]}}}`)
	}
	copyOf := func(name string) (copied *unstructured.Unstructured) {
		sandbox.Eventually(t, func() (err error) {
			copied, err = west.Dynamic.Resource(sandbox.RayJob.Resource).Namespace(r.remoteNamespace).Get(t.Context(), name, metav1.GetOptions{})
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
	r.must(yaml.Unmarshal([]byte(render(t, r.kubectl("get", "rayjob/patched", "-o", "yaml"), "--config", r.farnode.ConfigFile, "--node-name", r.node,
		"--remote-namespace", r.remoteNamespace, "--host-uid", r.kubectl("get", "namespace/kube-system", "-o", "jsonpath={.metadata.uid}"))), &rendered))
	seen := func(o *unstructured.Unstructured) string {
		return text([]any{o.GetNamespace(), o.GetName(), o.GetLabels(), o.GetAnnotations(), o.GetFinalizers(), o.Object["spec"]})
	}
	r.equal("what render prints", seen(&rendered), seen(patched))

	// A running job keeps the overlay that it was sent with, even when the host changes something else.
	r.reconfigure(overlay("newer"))
	r.kubectl("patch", "rayjob/patched", "--type=merge", "-p", `{"spec":{"entrypoint":"walk"}}`)
	sandbox.Eventually(t, func() error { return wantThat(copyOf("patched").GetGeneration() > 1, "the change has not arrived") })
	r.equal("the spec after a reload", text(copyOf("patched").Object["spec"]), strings.Replace(want, `"run"`, `"walk"`, 1))
}

func TestAChangedConfigIsReloadedAndABadOneRejected(t *testing.T) {
	parallel(t)
	mirror := func(name string) string {
		return "rewrites: {images: [{from: sandbox.local, to: " + name + ".example}]}\n"
	}
	r := newRig(t, setup{config: mirror("first")})
	imageOf := func(name string) string { return r.awaitCopy(name).Spec.Containers[0].Image }
	r.create("old", "true", unschedulable)
	r.equal("image", imageOf("old"), "first.example/busybox:1")
	version := r.awaitCopy("old").ResourceVersion

	r.reconfigure(mirror("second") + `overlays: [{name: broken, target: {selector: {matchLabels: {try: it}}}, patch: [{op: remove, path: /spec/nothing}]}]`)
	r.create("waits", "true", unschedulable, func(p *corev1.Pod) { p.Labels = map[string]string{"try": "it"} })
	r.awaitEvent("waits", "OverlayFailed", `overlay "broken"`)

	r.must(os.WriteFile(r.farnode.ConfigFile, []byte(configHeader+mirror("third")+"overlay: []\n"), 0o600))
	const rejection = `config.yaml: line 4: unknown field "overlay"; did you mean "overlays"?`
	sandbox.Eventually(t, func() error {
		events := r.host.Kubectl(t, "get", "events", "-n", "default", "--field-selector", "reason=ConfigRejected,involvedObject.name="+r.node)
		return wantThat(strings.Contains(events, rejection), "the node has the events %s", events)
	})
	r.create("new", "true", unschedulable)
	r.equal("image under the last good config", imageOf("new"), "second.example/busybox:1")
	r.equal("copies of the pod that waits", r.creations("waits"), 0)

	r.reconfigure(mirror("third") + "capacity: {cpu: 7}\nremote: {routed: true}\n")
	r.equal("image once the overlay is gone", imageOf("waits"), "third.example/busybox:1")
	sandbox.Eventually(t, func() error {
		node, err := r.hostNode()
		return wantThat(err == nil && node.Status.Capacity.Cpu().Value() == 7, "the capacity has not changed")
	})
	r.equal("a restart is asked for", strings.Contains(r.farnode.Log(), "change only when farnode restarts: remote"), true)
	r.equal("the running pod's copy", r.awaitCopy("old").ResourceVersion, version)

	r.kubectl("set", "image", "pod/old", "main=sandbox.local/other:2")
	sandbox.Eventually(t, func() error {
		return wantThat(imageOf("old") == "third.example/other:2", "the new image is %s", imageOf("old"))
	})
}

func TestAWorkloadThatNamesAHostServiceIsWarned(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{noWait: true, config: "rewrites: {addresses: [{from: 'flyte:8089', to: 'flyte.example.com:443'}]}\n",
		before: func(r *rig, _ *sandbox.FarnodeOptions) {
			for _, name := range []string{"flyte", "minio"} {
				r.apply(`{apiVersion: v1, kind: Service, metadata: {name: ` + name + `}, spec: {selector: {app: other}, ports: [{port: 80}]}}`)
			}
		}})
	r.create("task", "connect flyte:8089 http://minio."+r.namespace+":9000", unschedulable)
	r.awaitEvent("task", "HostAddress", r.namespace+"/minio")
	r.equal("command", r.awaitCopy("task").Spec.Containers[0].Command[2], "connect flyte.example.com:443 http://minio."+r.namespace+":9000")
	r.equal("warnings", strings.Count(r.kubectl("get", "events"), "HostAddress"), 1)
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
		"east.mirror.example.com/a": true, "mirror.example.com/vendor/b": true, "serviceAccountName: a": true, "serviceAccountName: east-b": true,
		"cost-centre": true, "example.com/spot": false,
	} {
		if strings.Contains(got, text) != want {
			t.Errorf("%q should be there: %v\n%s", text, want, got)
		}
	}
}
