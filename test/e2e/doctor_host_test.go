package e2e

import (
	"context"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

// What doctor says of a cloud, an autoscaler and kindnet needs a host of its own, and is tested in test/hosts.
func TestDoctorNamesWhatTheHostDoesToTheNode(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{otherRights: true})
	sh := r.shell()
	flags := []string{
		"--remote-namespace", r.remoteNamespace, "--enabled-plugins", "", "--remote-kubeconfig", r.link.As(r.remoteUser).Kubeconfig,
	}
	healthy := sh.do(append([]string{"doctor", r.node}, flags...)...)
	for _, check := range []string{"start-up", "stray pods", "topology", "eviction guard", "cloud", "address", "openshift", "drain"} {
		r.equal("a plain host has a line for "+check, hasCheck(healthy, check), false)
	}

	// None of this reaches another test: the DaemonSet is for this node alone, the Deployment has no pod, and the webhook no rule.
	r.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs}, spec: {selector: {matchLabels: {app: logs}},
  template: {metadata: {labels: {app: logs}}, spec: {tolerations: [{operator: Exists}], containers: [{name: main, image: none}],
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchFields: [{key: metadata.name, operator: In, values: [$NODE]}]}]}}}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: none}],
    topologySpreadConstraints: [{topologyKey: kubernetes.io/arch, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NODE}, webhooks: [
  {name: namespace.sidecar-injector.istio.io, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1"}}]}`)
	t.Cleanup(func() {
		_ = r.host.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().
			Delete(context.Background(), r.node, metav1.DeleteOptions{})
	})
	stray := r.create("stray", "true", func(p *corev1.Pod) {
		p.Spec.NodeSelector, p.Spec.SchedulerName = nil, "a-second-scheduler"
		p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	r.must(player.Bind(t.Context(), r.host.Client, stray, r.node))
	r.playOperatorPod("train", "{schedulerName: none, containers: [{name: main, image: none}]}")
	r.kubectl("label", "node", r.node, "kubernetes.io/arch=far")
	r.kubectl("taint", "node", r.node, "node.cilium.io/agent-not-ready:NoSchedule")
	r.kubectl("patch", "node", r.node, "--subresource=status", "-p",
		`{"status":{"conditions":[{"type":"NetworkUnavailable","status":"True","reason":"NoRouteCreated"}]}}`)

	sh.awaitFinding("stray pods", "warn", r.namespace+"/stray", flags...)
	sh.awaitFinding("daemonsets", "ok", "holds up no rollout", flags...)
	r.checkHas("doctor", sh.do(append([]string{"doctor", r.node}, flags...)...), "ok    node", "agent-not-ready:NoSchedule waits for an agent",
		"NetworkUnavailable (NoRouteCreated)", "Deployment "+r.namespace+"/web", "Istio's injector", "a-second-scheduler",
		"a drain would wait for TFJob "+r.namespace+"/train")

	// This user has farnode's own rights, and may read the Deployments of only one namespace.
	viewer := r.host.ServiceAccount(t, r.namespace, "viewer", sandbox.Rule("apps", "deployments", "list"))
	r.host.GrantClusterWide(t, viewer, box.HostRules(t, r.node, "")...)
	sh.awaitFinding("topology", "skip", "forbidden", append(slices.Clone(flags), "--kubeconfig", viewer.Kubeconfig, "-n", r.namespace)...)

	r.kubectl("cordon", r.node)
	sh.awaitFinding("drain", "warn", "TFJob "+r.namespace+"/train", flags...)
	r.farnode.Kill()
	r.kubectl("delete", "pods", "--selector=app=logs", "--force", "--grace-period=0")
	sh.awaitFinding("daemonsets", "warn", r.namespace+"/logs for this node is not Ready", flags...)
}

// hasCheck reports whether doctor has printed a line for a check.
func hasCheck(output, check string) bool {
	return regexp.MustCompile(`(?m)^\w+ +` + check + ` `).MatchString(output)
}
