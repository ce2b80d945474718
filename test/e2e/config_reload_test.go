package e2e

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// reconfigure saves another config, and waits until farnode has taken it.
func (r *rig) reconfigure(config string) {
	r.Helper()
	taken := func() int { return strings.Count(r.farnode.Log(), "the changed config is in force") }
	before := taken()
	r.must(os.WriteFile(r.farnode.ConfigFile, []byte(configHeader+config), 0o600))
	sandbox.Eventually(r, func() error { return wantThat(taken() > before, "the config has not been taken") })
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

	r.reconfigure(mirror("second") + `overlays: [{name: broken, target: {selector: {matchLabels: {try: it}}},
  patch: [{op: remove, path: /spec/nothing}]}]`)
	r.create("waits", "true", unschedulable, func(p *corev1.Pod) { p.Labels = map[string]string{"try": "it"} })
	r.awaitEvent("waits", "OverlayFailed", `overlay "broken"`)

	r.must(os.WriteFile(r.farnode.ConfigFile, []byte(configHeader+mirror("third")+"overlay: []\n"), 0o600))
	const rejection = `config.yaml: line 4: unknown field "overlay"; did you mean "overlays"?`
	sandbox.Eventually(t, func() error {
		events := r.host.Kubectl(t, "get", "events", "-n", "default",
			"--field-selector", "reason=ConfigRejected,involvedObject.name="+r.node)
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
