package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// hostsOwnWorkloads tolerate every taint or spread over every node, and know nothing of farnode.
func hostsOwnWorkloads() string {
	workload := func(kind, name, fields, podFields string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s, terminationGracePeriodSeconds: 0,
    containers: [{name: main, image: "$BUSYBOX", command: [sleep, "86400"], resources: {requests: {cpu: 50m}}}]}}}}`, kind, name, fields, podFields)
	}
	spread := func(name, key string) string {
		return workload("Deployment", name, "replicas: 2, strategy: {type: Recreate},", fmt.Sprintf(`topologySpreadConstraints:
  [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]`, key, name))
	}
	const everything = "tolerations: [{operator: Exists}]"
	return strings.Join([]string{
		workload("DaemonSet", "logs", "", everything),
		workload("DaemonSet", "careful", "minReadySeconds: 1,", everything),
		workload("DaemonSet", "cni", "", everything+", nodeSelector: {kubernetes.io/os: linux}"),
		workload("Deployment", "operator", "replicas: 2, strategy: {type: Recreate},", everything),
		spread("by-host", corev1.LabelHostname), spread("by-zone", corev1.LabelTopologyZone),
	}, "\n---\n")
}

// rollOut gives each of those a new revision, waits as kubectl does, and returns where its pods then really run.
func rollOut(r *rig, revision string) []string {
	r.Helper()
	r.apply(strings.ReplaceAll(hostsOwnWorkloads(), "template: {metadata: {", "template: {metadata: {annotations: {revision: "+revision+"}, "))
	r.kubectl("rollout", "status", "daemonsets,deployments", "--timeout="+sandbox.Timeout.String())
	pods, err := r.host.Client.CoreV1().Pods(r.namespace).List(r.Context(), metav1.ListOptions{})
	r.must(err)
	var running []string
	for _, pod := range pods.Items {
		if pod.Annotations["revision"] == revision && len(pod.Status.ContainerStatuses) > 0 && isPodReady(&pod) {
			running = append(running, pod.Labels["app"]+"@"+pod.Spec.NodeName)
		}
	}
	slices.Sort(running)
	return running
}

func TestAJoinLeavesTheHostsOwnWorkloadsAsTheyWere(t *testing.T) {
	parallel(t)
	host := box.PrivateCluster(t, "production-host")
	host.Kubectl(t, "label", "node", host.Node, corev1.LabelTopologyZone+"=near")
	var before []string
	r := newRig(t, setup{
		host: host, config: "pool: borrowed\nnodeLabels: {topology.kubernetes.io/zone: far, example.com/tier: cheap}\n",
		before: func(r *rig, _ *sandbox.FarnodeOptions) { before = rollOut(r, "first") },
	})
	r.equal("pods before the join", len(before), 9)
	r.runSteps(
		step{"they roll out, land and spread as before", func(r *rig) {
			r.equal("pods after the join", rollOut(r, "second"), before)
		}},
		step{"a DaemonSet's pod on the node says that nothing runs", checkPlaceholder},
		step{"a rollout ends while the node is cordoned and its remote is down", func(r *rig) {
			r.link.Refuse()
			r.kubectl("cordon", r.node)
			r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
			r.kubectl("rollout", "restart", "daemonset/logs")
			r.kubectl("rollout", "status", "daemonset/logs", "--timeout="+sandbox.Timeout.String())
			r.kubectl("uncordon", r.node)
			r.link.Mend()
			r.awaitCondition("RemoteReachable", corev1.ConditionTrue)
			r.equal("copies made", r.creations(""), 0)
		}},
		step{"every documented label still leads to the node", checkEveryLabelSelects},
		step{"a DaemonSet that asks for it runs on the remote", func(r *rig) {
			r.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: asked}, spec: {selector: {matchLabels: {app: asked}},
  template: {metadata: {labels: {app: asked}}, spec: {nodeSelector: {farnode.dev/pool: borrowed}, tolerations: [{operator: Exists}],
  terminationGracePeriodSeconds: 0, containers: [{name: main, image: "$BUSYBOX", command: [sleep, "86400"]}]}}}}`)
			r.kubectl("rollout", "status", "daemonset/asked", "--timeout="+sandbox.Timeout.String())
			r.equal("its copy", r.awaitCopies("app=asked", 1)[0].Status.Phase, corev1.PodRunning)
			r.kubectl("delete", "daemonset/asked", "--cascade=foreground")
		}},
	)
}

func checkPlaceholder(r *rig) {
	onNode := func() []corev1.Pod {
		pods, err := r.host.Client.CoreV1().Pods(r.namespace).List(r.Context(), metav1.ListOptions{
			FieldSelector: "spec.nodeName=" + r.node, LabelSelector: "app!=careful",
		})
		r.must(err)
		return pods.Items
	}
	pods := onNode()
	if len(pods) != 1 {
		r.Fatalf("the node has %d pods, want only that of the DaemonSet with no selector", len(pods))
	}
	pod := pods[0]
	r.equal("its DaemonSet, reason, address and containers",
		[]any{pod.Labels["app"], pod.Status.Reason, pod.Status.PodIPs, pod.Status.ContainerStatuses}, "[logs NotForwarded [] []]")
	if ready := podCondition(&pod, corev1.PodReady); !strings.HasPrefix(ready.Message, "nothing runs") {
		r.Errorf("it is Ready with the message %q", ready.Message)
	}
	sandbox.Consistently(r, time.Second, func() error {
		return wantThat(onNode()[0].ResourceVersion == pod.ResourceVersion, "it is still being written")
	})
	// The host does this to every pod of a node whose heartbeat it has missed.
	parityPatch(r, pod.Name, `status: {conditions: [{type: Ready, status: "False"}]}`, "status")
	r.awaitPod(pod.Name, isPodReady)

	// The real pod is now the younger one.
	r.kubectl("delete", "pods", "--selector=app=logs", "--field-selector=spec.nodeName="+r.host.Node)
	sandbox.Eventually(r, func() error {
		ran := r.host.TryKubectl(r, "", "exec", "-n", r.namespace, "daemonset/logs", "--", "echo", "real")
		return wantThat(strings.Contains(ran.Stdout, "real"), "kubectl exec on the DaemonSet says %s", ran.Stderr)
	})
}

func checkEveryLabelSelects(r *rig) {
	selectors := map[string]map[string]string{
		"cluster":  {"farnode.dev/cluster": r.node},
		"pool":     {"farnode.dev/pool": "borrowed"},
		"type":     {"type": "virtual-kubelet", corev1.LabelOSStable: "linux"},
		"hostname": {corev1.LabelHostname: r.node},
		"zone":     {corev1.LabelTopologyZone: "far"},
		"tier":     {"example.com/tier": "cheap"},
	}
	for name, selector := range selectors {
		r.create(name, "true", toleratingNode, func(p *corev1.Pod) { p.Spec.NodeSelector = selector })
	}
	// No real node has this much memory, so the pod overflows to the remote. It is no copy's fault if it waits there.
	r.apply(`{apiVersion: v1, kind: Pod, metadata: {name: overflow}, spec: {tolerations: [{key: virtual-kubelet.io/provider, operator: Exists}],
  containers: [{name: main, image: "$BUSYBOX", resources: {requests: {memory: 10Ti}}}]}}`)
	r.create("at-home", "true", toleratingNode, func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
	for name := range selectors {
		r.equal(name+"'s node", r.awaitPhase(name, corev1.PodSucceeded).Spec.NodeName, r.node)
	}
	r.awaitCopy("overflow")
	r.equal("the node of a tolerant pod that fits a real one", r.awaitPhase("at-home", corev1.PodSucceeded).Spec.NodeName, r.host.Node)
}
