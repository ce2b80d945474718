package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/test/sandbox"
)

// followGuide runs the sh blocks of docs/tasks/plugins.md in a new directory, which it returns. Each
// must print the lines of the text block after it.
func followGuide(t *testing.T) string {
	t.Helper()
	source, err := filepath.Abs("../..")
	page, readErr := os.ReadFile("../../docs/tasks/plugins.md")
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	host, dir, bin := box.Cluster(t, "host"), t.TempDir(), t.TempDir()
	kubectl := host.KubectlCommand(t.Context())
	for name, program := range map[string]string{"farnode": box.FarnodeWithoutRace(t), "kubectl": kubectl.Path} {
		if err := os.Symlink(program, filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var printed []byte
	for _, block := range regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "text" {
			for line := range strings.Lines(block[2]) {
				if !slices.ContainsFunc(strings.Split(string(printed), "\n"), func(got string) bool { return words(got) == words(line) }) {
					t.Errorf("the guide shows %q, but its commands print:\n%s", line, printed)
				}
			}
			continue
		}
		shell := exec.CommandContext(t.Context(), "sh", "-euc", block[2])
		shell.Dir = dir
		shell.Env = append(slices.Clip(kubectl.Env), "FARNODE_SRC="+source, "PATH="+bin+":"+os.Getenv("PATH"), "GOWORK=off")
		printed, err = shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%v:\n%s", block[2], err, printed)
		}
	}
	return dir
}

// The subtests use what the guide has built and installed.
func TestThePluginGuideLeadsToWorkingPluginsInEveryForm(t *testing.T) {
	parallel(t)
	dir := followGuide(t)
	installed := []string{"--plugin-dir", filepath.Join(dir, "plugins")}
	for name, test := range map[string]func(*testing.T){
		"compiled": func(t *testing.T) {
			checkBilling(newRig(t,
				setup{plugins: "billing", before: func(_ *rig, o *sandbox.FarnodeOptions) { o.Binary = filepath.Join(dir, "my-farnode") }}))
		},
		"wasm": func(t *testing.T) {
			checkBilling(newRig(t, setup{plugins: "billing", flags: installed, before: withoutRace}))
		},
		"sidecar": func(t *testing.T) {
			address := fmt.Sprint("localhost:", sandbox.FreePort())
			plugins := mountedDir(t, "billing.yaml",
				"{apiVersion: farnode.dev/v1alpha1, kind: RuntimePlugin, plugin: billing, grpc: '"+address+"'}")
			r := newRig(t, setup{plugins: "billing", flags: []string{"--plugin-dir", plugins}})
			r.create("early", "true", unschedulable, ofTeam)
			r.awaitEvent("early", "PluginFailed", `plugin "billing" failed: its sidecar at `+address+" is unavailable")
			r.equal("copies while the sidecar is down", r.creations("early"), 0)

			sidecar := exec.CommandContext(t.Context(), filepath.Join(dir, "billing-sidecar"), "-address", address)
			r.must(sidecar.Start())
			t.Cleanup(func() { _ = sidecar.Wait() })
			r.equal("env", r.awaitCopy("early").Spec.Containers[0].Env, []corev1.EnvVar{{Name: "COST_CENTER", Value: "vision/" + r.node}})
			out, err := exec.CommandContext(t.Context(), box.FarnodeBinary(t),
				"plugin", "check", filepath.Join(plugins, "billing.yaml")).Output()
			r.must(err)
			r.equal("check", string(out), "it answers, and asks for copies and statuses of Pod\nplugin \"billing\" passes\n")
			checkBilling(r)
		},
		"kind": func(t *testing.T) {
			sweeps := schema.GroupVersionResource{Group: "ml.example.com", Version: "v1", Resource: "sweeps"}
			for _, name := range []string{"host", "east"} {
				c := box.Cluster(t, name)
				c.Kubectl(t, "apply", "-f", exampleKindFile(t, "crd.yaml"))
				sandbox.Eventually(t, func() error {
					served := c.TryKubectl(t, "", "get", "--raw", "/apis/ml.example.com/v1").Stdout
					return wantThat(strings.Contains(served, "sweeps"), "%s serves no sweeps", name)
				})
			}
			r := newDefinedKindRig(t, sweeps, setup{plugins: "sweep", flags: installed})
			sample, err := os.ReadFile(exampleKindFile(t, "sample.yaml"))
			r.must(err)
			r.apply("{apiVersion: v1, kind: Secret, metadata: {name: bucket}}")
			job := r.submit(sweeps, strings.Replace(string(sample), "farnode.dev/cluster: east", r.selector, 1))
			r.awaitJobCopy(job)
			r.writeStatus(job, `{"phase": "Succeeded"}`)
			r.awaitMirror(job, "{.phase}", "Succeeded")
			r.deleteAndAwaitCascade(job)
		},
	} {
		t.Run(name, func(t *testing.T) { defer parallelPart(t)(); test(t) })
	}
}

func exampleKindFile(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../examples/plugins/sweep", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func ofTeam(pod *corev1.Pod) { pod.Labels = map[string]string{"team": "vision"} }

// checkBilling sees the example plugin refuse a pod, change a copy and adjust a status.
func checkBilling(r *rig) {
	r.create("stray", "true")
	r.equal("why it failed", r.awaitPhase("stray", corev1.PodFailed).Status.Message,
		`plugin "billing" refused it: add the label team, which says who pays for `+r.node)
	r.equal("copies of the refused pod", r.creations("stray"), 0)

	box.NeedNodes(r.T)
	r.create("paid", `test "$COST_CENTER" = vision/`+r.node, ofTeam)
	paid := r.awaitPhase("paid", corev1.PodSucceeded)
	r.equal("message", paid.Status.Message, "billed to vision")
	r.equal("variables on the host", len(paid.Spec.Containers[0].Env), 0)
}
