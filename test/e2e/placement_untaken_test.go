package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// Any farnode on the shared host may be the one that speaks. All say the same of this test's node.
func TestWorkThatNoNodeTakesSaysWhy(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		r.host.InstallCRDs(t, sandbox.TFJob)
		options.Config += "pool: pool-" + r.node + "\nhost: {namespaces: [" + r.namespace + "]}\n"
	}})
	typo, other := r.node[:len(r.node)-1]+"a", routingIn(r, sandbox.Namespace(t, r.host))
	meant := "did you mean farnode.dev/cluster=" + r.node + "?"
	r.create("name", "true", withSelector("farnode.dev/cluster", typo))
	r.create("key", "true", withSelector("farnode.dev/clustr", r.node))
	r.create("label", "true", func(p *corev1.Pod) { p.Spec.NodeSelector["farnode.dev/zone"] = "north" })
	other.create("outsider", "true", withSelector("farnode.dev/cluster", typo))
	r.createJob("disabled")
	r.applyJobWith("pooled", "nodeSelector: {farnode.dev/pool: pool-$NODE}")
	r.applyJobWith("affine", `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: farnode.dev/cluster, operator: In, values: [`+typo+`]}]}]}}}`)

	r.runNow("a pod with a mistyped node name", func(r *rig) {
		r.awaitEvent("name", "NoSuchNode", meant)
		r.equal("farnode's writes to it", routingWrites(r, r.host, r.hostUser.Name, r.namespace, "pods", "name"), "[]")
	})
	r.runNow("a job with one in its affinity", func(r *rig) { r.awaitEvent("affine", "NoSuchNode", meant) })
	r.runNow("a mistyped key", func(r *rig) { r.awaitEvent("key", "NoSuchNode", "did you mean farnode.dev/cluster?") })
	r.runNow("a label that the node lacks", func(r *rig) { r.awaitEvent("label", "NoSuchNode", `node "`+r.node+`" has only`) })
	r.runNow("a namespace that may not use the node is not told its name", func(r *rig) {
		outsider := routingIn(r, other.namespace)
		outsider.awaitEvent("outsider", "NoSuchNode", "no such node")
		for _, event := range outsider.eventsFor("NoSuchNode") {
			r.equal("whether the event names the node", strings.Contains(event.String(), r.node), false)
		}
	})
	r.runNow("a job whose plugin is off", func(r *rig) {
		r.awaitEvent("disabled", "PluginOff", `"tensorflow", which forwards the kind TFJob, is off on `+r.node+"; add it to enabledPlugins")
		routingKind{r, sandbox.TFJob}.checkUntouched("disabled")
	})
	r.runNow("a pool with no member that has the plugin", func(r *rig) { r.awaitEvent("pooled", "PluginOff", "is off on "+r.node) })
}

func withSelector(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

// applyJobWith makes a TFJob whose pods have some more fields.
func (r *rig) applyJobWith(name, fields string) {
	r.Helper()
	r.apply(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: ` + name + `}, spec: {tfReplicaSpecs: {Worker: {template: {spec: {
  containers: [{name: tensorflow, image: none}], ` + fields + `}}}}}}`)
}

func (r *rig) eventsFor(reason string) []corev1.Event {
	r.Helper()
	list, err := r.host.Client.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
	r.must(err)
	return list.Items
}
