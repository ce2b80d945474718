package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// awaitBackends waits until the answers to many requests in a row come from exactly these pods.
func (r *rig) awaitBackends(client peer, service, want string) {
	r.Helper()
	parityAwait(r, "the pods that answer at "+service, want, func() (any, error) {
		answers, err := r.ask(client, append([]string{"get"}, slices.Repeat([]string{service}, 24)...)...)
		return strings.Join(slices.Compact(slices.Sorted(strings.FieldsSeq(answers))), " "), err
	})
}

func (r *rig) applyNetworkPolicy(name, spec string) {
	r.Helper()
	r.apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: " + name + "}, spec: {" + spec + "}}")
}

// No network plugin of the sandbox enforces a NetworkPolicy, so whatever one closes here, farnode has closed.
func TestTheHostsServicesReachForwardedPods(t *testing.T) {
	parallel(t)
	r := newNetworkRig(t, setup{network: "inbound: true", relay: "replicas: 1"})
	r.createPeer("steady", nil)
	r.apply(peerService("steady", "steady"))
	client := r.startLocalPeer("near", func(p *corev1.Pod) { p.Labels["tier"] = "front" })
	r.awaitAnswer(client, "steady", "get", "steady")

	r.run("with HTTP/2 streams in TLS, and a half-close, on named ports", func(r *rig) {
		r.checkAnswer(client, "ok", "stream", "steady:443")
		r.checkAnswer(client, "ok", "transfer", "steady:7")
	})
	r.run("beside a local endpoint, while they are ready and until they go", func(r *rig) {
		r.applyService("front", "selector: {tier: front}, ports: [{port: 80, targetPort: http}]")
		far := r.startPeer("far", func(p *corev1.Pod) { p.Labels["tier"] = "front" })
		r.awaitBackends(client, "front", "far near")

		r.checkAnswer(far, "ok", "ready", "false")
		r.awaitEndpoints("front", "far=false")
		r.awaitBackends(client, "front", "near")
		r.checkAnswer(far, "ok", "ready", "true")
		r.awaitBackends(client, "front", "far near")

		r.kubectl("delete", "pod/far")
		r.awaitEndpoints("front", "")
		r.awaitBackends(client, "front", "near")
	})
	r.run("and the pods behind shadows", func(r *rig) {
		r.playOperatorPod("worker", peerSpec)
		const operatorsLabel = "training.kubeflow.org/replica-type: worker"
		parityPatchCopy(r, "worker", "metadata: {labels: {app: database, "+operatorsLabel+"}}")
		r.applyService("workers", "selector: {"+operatorsLabel+"}, ports: [{port: 80, targetPort: http}]")
		r.awaitAnswer(client, "worker", "get", "workers")

		// The remote cannot draw another Service's traffic with a label of its own.
		r.apply(peerService("database", "database"))
		r.awaitEvent("database", "NoEndpoint", "only the remote says")
		r.awaitEndpoints("database", "")
	})
	r.run("and a port on which nothing listens resets a connection", func(r *rig) {
		r.applyService("deaf", "selector: {app: steady}, ports: [{port: 7, targetPort: 7001}]")
		r.awaitEndpoints("deaf", "steady=true")
		sandbox.Eventually(r, func() error { return r.failsWith(client, wasReset, "hold", "deaf", "deaf:7") })
	})
	r.run("but not if they are headless or use UDP, and then they say so", func(r *rig) {
		r.applyService("headless", "clusterIP: None, selector: {app: steady}, ports: [{port: 8080}]")
		r.applyService("datagrams", "selector: {app: steady}, ports: [{port: 53, protocol: UDP}]")
		for service, words := range map[string]string{"headless": "it is headless", "datagrams": "53/UDP"} {
			r.awaitEvent(service, "NoEndpoint", words)
			r.awaitEndpoints(service, "")
		}
	})
	r.run("but not a pod that the host's mesh would guard", func(r *rig) {
		r.createPeer("meshed", nil, func(p *corev1.Pod) { p.Annotations = map[string]string{linkerd.mark: "edge"} })
		r.apply(peerService("meshed", "meshed"))
		r.awaitEvent("meshed", "NoEndpoint", "linkerd.io/inject: disabled")
		r.awaitEndpoints("meshed", "")
	})
	r.run("but not a pod that a NetworkPolicy isolates", func(r *rig) {
		r.createPeer("guarded", nil)
		r.apply(peerService("guarded", "guarded"))
		r.awaitAnswer(client, "ok", "hold", "guarded", "guarded:7")

		r.applyNetworkPolicy("deny", "podSelector: {matchLabels: {app: guarded}}, policyTypes: [Ingress]")
		r.awaitEvent("guarded", "NoEndpoint", `NetworkPolicy "deny" isolates pod "guarded"`)
		r.awaitEndpoints("guarded", "")
		r.must(r.failsWith(client, wasReset, "ping", "guarded"))
		r.checkAnswer(client, "steady", "get", "steady")

		r.kubectl("delete", "networkpolicy/deny")
		r.awaitAnswer(client, "guarded", "get", "guarded")
	})
	r.run("but not from a client whose own NetworkPolicy forbids it", func(r *rig) {
		const egress = "podSelector: {matchLabels: {app: confined}}, policyTypes: [Egress], " +
			"egress: [{to: [{podSelector: {matchLabels: {app: %s}}}]}]"
		confined := r.startLocalPeer("confined")
		r.applyNetworkPolicy("egress", fmt.Sprintf(egress, "other"))
		sandbox.Eventually(r, func() error { return r.failsWith(confined, wasReset, "hold", "confined", "steady:7") })
		r.checkRefusalIsReported("inbound", "network_policy", `\d+`, confined)
		r.checkAnswer(client, "steady", "get", "steady")

		r.applyNetworkPolicy("egress", fmt.Sprintf(egress, "steady"))
		r.awaitAnswer(confined, "steady", "get", "steady")
	})
}
