package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// An outboundRig has a server on the host, behind Services of every sort, and a forwarded client that started after them.
type outboundRig struct {
	*rig
	server, client peer
}

func (r outboundRig) run(name string, test func(outboundRig)) {
	r.rig.run(name, func(sub *rig) { test(outboundRig{sub, r.server, r.client}) })
}

const manualEndpoints = `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice,
  metadata: {name: manual, labels: {kubernetes.io/service-name: open-manual}},
  addressType: IPv4, ports: [{name: "", port: 8080}], endpoints: [{addresses: [%s]}]}`

func newOutboundRig(t *testing.T) outboundRig {
	t.Helper()
	box.NeedNodes(t)
	west := box.Cluster(t, "west")
	west.NeedTrainingOperator(t)
	r := newNetworkRig(t, setup{remote: west, relay: "replicas: 1", network: `hostDomain: host.example, hostServices: [
  {namespace: $NAMESPACE, name: web}, {namespace: $NAMESPACE, name: "open-*"}, {namespace: $NAMESPACE, name: private, for: [$NAMESPACE]}]`})
	server := r.startWebOnHost()
	r.apply(fmt.Sprintf(manualEndpoints, server.address))
	const toServer = "selector: {app: server}, ports: [{port: 80, targetPort: 8080}]"
	services := map[string]string{
		"private":       toServer,
		"open-headless": "clusterIP: None, " + toServer,
		"open-manual":   "ports: [{port: 80}]",
		"open-external": "type: ExternalName, ports: [{port: 8080}], externalName: " + server.address,
		"open-empty":    "selector: {app: none}, ports: [{port: 7}]",
		"open-vacant":   "clusterIP: None, selector: {app: none}, ports: [{port: 7}]",
		"open-mixed":    "selector: {app: server}, ports: [{name: a, port: 80, targetPort: 8080}, {name: b, port: 53, protocol: UDP}]",
	}
	r.applyService("closed", toServer)
	for name, spec := range services {
		r.applyService(name, spec)
	}
	for name := range services {
		r.awaitStandIn(name)
	}
	r.awaitAnswer(server, "server( server)*", "get", "closed", "private", "open-manual", "open-mixed")
	return outboundRig{r, server, r.startPeer("client")}
}

// qualifiedNames are the spellings of a Service that work from any namespace.
func qualifiedNames(service, namespace, domain string) []string {
	name := service + "." + namespace
	return []string{name, name + ".svc", name + ".svc." + domain}
}

func TestForwardedPodsReachTheHostsListedServices(t *testing.T) {
	parallel(t)
	r := newOutboundRig(t)
	names := qualifiedNames("web", r.namespace, "host.example")

	r.run("by every spelling, on an init container's first request", func(r outboundRig) {
		r.createPeer("early", append(slices.Clone(names), "web"))
		r.checkFirstRequests("early", "server server server server")
	})
	r.run("from another namespace, but not by the bare name, nor outside for", func(r outboundRig) {
		tenant := r.asNewTenant()
		tenant.createPeer("tenant", names)
		client := tenant.checkFirstRequests("tenant", "server server server")
		r.must(r.failsWith(client, ".*lookup web .*", "get", "web"))
		r.must(r.failsWith(client, ".*lookup private.*", "get", "private."+r.namespace))

		private := r.awaitStandIn("private").Spec.ClusterIP
		r.checkAnswer(r.client, "server", "get", private)
		r.must(r.failsWith(client, wasReset, "hold", "refused", private+":80"))
		r.checkRefusalIsReported("outbound", "namespace_not_allowed", "1", client)
	})
	r.run("from the pods that a real operator makes, on their first request", func(r outboundRig) {
		r.apply(fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: job}, spec: {runPolicy: {cleanPodPolicy: None},
  tfReplicaSpecs: {Worker: {restartPolicy: Never, template: {spec: {nodeSelector: {farnode.dev/cluster: $NODE},
    initContainers: [{name: first, image: %[1]q, command: [peer, get, web, %[2]s], terminationMessagePolicy: FallbackToLogsOnError}],
    containers: [{name: tensorflow, %[3]s}]}}}}}}`, sandbox.PeerImage, strings.Join(names, ", "), peerContainer))
		r.checkFirstRequests("job-worker-0", "server server server server")
	})
	r.run("with HTTP/2 streams in TLS, and a half-close, on named ports", func(r outboundRig) {
		r.checkAnswer(r.client, "ok", "stream", "web:443")
		r.checkAnswer(r.client, "ok", "transfer", "web:7")
	})
	r.run("that are headless, have no selector, or are an ExternalName", func(r outboundRig) {
		for _, address := range []string{"open-headless:8080", "open-headless:80", "open-manual", "open-external:8080"} {
			r.checkAnswer(r.client, "server", "get", address)
		}
	})
	r.run("but not over UDP, and the Service says so", func(r outboundRig) {
		r.awaitEvent("open-mixed", "NotReachable", "53/UDP")
		r.checkAnswer(r.client, "server", "get", "open-mixed")
	})
	r.run("and one with no backend resets a connection", func(r outboundRig) {
		r.must(r.failsWith(r.client, wasReset, "hold", "empty", "open-empty:7"))
		r.must(r.failsWith(r.client, wasReset, "hold", "vacant", "open-vacant:7"))
		r.checkRefusalIsReported("outbound", "unreachable", `\d+`, r.client)
	})
	r.run("and a connection that is reset ends no other", func(r outboundRig) {
		r.checkAnswer(r.client, "ok", "hold", "bystander", "web:7")
		for range 10 {
			r.checkAnswer(r.client, "ok", "abort", "web:7")
		}
		r.checkAnswer(r.client, "ok", "ping", "bystander")
	})
	r.run("and nothing else on the host, by name or by address", outboundRig.checkNothingElseIsReached)
	r.run("as they appear, change ports, go and come back", outboundRig.checkAServiceIsFollowed)
	r.run("but a stranger's pod and a finished copy do not", outboundRig.checkUnknownSourcesAreRefused)
}

// checkNothingElseIsReached also shows that the tunnel is the only way, on which the other tests rest.
func (r outboundRig) checkNothingElseIsReached() {
	r.must(r.failsWith(r.client, ".*lookup closed.*", "get", "closed."+r.namespace))
	service := r.kubectl("get", "service/web", "--output=jsonpath={.spec.clusterIP}")
	for _, address := range []string{service + ":80", r.server.address + ":8080"} {
		r.checkAnswer(r.server, "server", "get", address)
		r.must(r.failsWith(r.client, ".*dial tcp .*(no route to host|timeout)", "get", address))
	}
}

func (r outboundRig) checkAServiceIsFollowed() {
	onPort := func(port int) {
		r.applyService("open-late", fmt.Sprintf("selector: {app: server}, ports: [{port: %d, targetPort: http}]", port))
	}
	onPort(81)
	address := r.awaitStandIn("open-late").Spec.ClusterIP
	r.awaitEvent("client", "NotReachable", "started before the host's Service "+r.namespace+"/open-late")
	r.awaitAnswer(r.server, "server", "get", "open-late:81")
	r.createPeer("later", []string{"open-late:81"})
	client := r.checkFirstRequests("later", "server")

	onPort(82)
	r.awaitAnswer(client, "server", "get", "open-late:82")
	r.equal("the stand-in's ports", len(r.awaitStandIn("open-late").Spec.Ports), 1)

	r.kubectl("delete", "service/open-late")
	sandbox.Eventually(r, func() error {
		_, err := r.ask(client, "get", "open-late:82")
		return wantThat(err != nil && strings.Contains(r.farnode.Log(), "result=unlisted"), "the Service is not refused as unlisted: %v", err)
	})
	r.checkRefusalIsReported("outbound", "unlisted", `\d+`, client)

	onPort(82)
	r.awaitAnswer(client, "server", "get", "open-late:82")
	r.equal("the stand-in's address", r.awaitStandIn("open-late").Spec.ClusterIP, address)
}

// A real copy cannot connect once it has finished. So the test plays the kubelet of one, and gives it the address of a pod that can.
func (r outboundRig) checkUnknownSourcesAreRefused() {
	r.remote.Apply(r, r.remoteNamespace, "{apiVersion: v1, kind: Pod, metadata: {name: stranger}, spec: "+peerSpec+"}")
	stranger := peer{cluster: r.remote, namespace: r.remoteNamespace, name: "stranger"}
	parityAwaitCopy(r.rig, "stranger", "true", func(p *corev1.Pod) any {
		stranger.address = p.Status.PodIP
		return isPodReady(p)
	})
	echo := r.awaitStandIn("web").Spec.ClusterIP + ":7"
	r.must(r.failsWith(stranger, wasReset, "hold", "stranger", echo))
	r.checkRefusalIsReported("outbound", "unknown_source", "1", stranger)

	r.create("played", "true", unschedulable)
	r.awaitCopy("played")
	parityPatchCopy(r.rig, "played", fmt.Sprintf("status: {phase: Running, podIP: %[1]s, podIPs: [{ip: %[1]s}]}", stranger.address), "status")
	r.checkAnswer(stranger, "ok", "hold", "running", echo)

	parityPatchCopy(r.rig, "played", "status: {phase: Succeeded}", "status")
	r.awaitPhase("played", corev1.PodSucceeded)
	r.must(r.failsWith(stranger, wasReset, "hold", "finished", echo))
	r.checkRefusalIsReported("outbound", "unknown_source", "2", stranger)
}

func TestWhereNamespacesKeepTheirNamesOnlyThoseInForGetRelays(t *testing.T) {
	parallel(t)
	r := newNetworkRig(t, setup{otherRights: true, noWait: true, before: func(r *rig, o *sandbox.FarnodeOptions) {
		r.remote.LoadRelayImage(r)
		// No work goes to the namespace of farnode's own account.
		r.remoteNamespace = sandbox.Namespace(r, r.host, r.remote)
		network := r.networkConfig("hostServices: [{namespace: $NAMESPACE, name: web, for: ["+r.remoteNamespace+"]}]", "replicas: 1")
		r.host.GrantClusterWide(r, r.hostUser, box.HostRules(r, r.node, network)...)
		r.remote.GrantClusterWide(r, r.remoteUser, box.RemoteRules(r)...)
		o.Config += network
		o.Flags = []string{"--enabled-plugins="}
	}})
	r.startWebOnHost()
	allowed, other := routingIn(r, r.remoteNamespace), routingIn(r, sandbox.Namespace(t, r.host, r.remote))
	other.remoteNamespace = other.namespace

	other.create("plain", "true", unschedulable)
	r.equal("the aliases outside for", other.awaitCopy("plain").Spec.HostAliases, "[]")
	allowed.awaitRelays(0)

	// The relay and the stand-in are made for this pod, so its first request comes as early as one can.
	allowed.createPeer("client", qualifiedNames("web", r.namespace, "cluster.local"))
	allowed.checkFirstRequests("client", "server server server")
	allowed.awaitRelays(1)
	other.awaitRelays(0)
	awaitCopiedServices(other)
}
