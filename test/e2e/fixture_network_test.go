package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// newNetworkRig returns a rig whose clusters can run peers, and which serves TFJobs.
func newNetworkRig(t *testing.T, s setup) *rig {
	t.Helper()
	box.NeedNodes(t)
	r := playedRig(t, s)
	r.host.LoadPeerImage(t)
	r.remote.LoadPeerImage(t)
	return r
}

// A peer is a pod that runs test/sandbox/peer, on the cluster where it really runs.
type peer struct {
	cluster                  *sandbox.Cluster
	namespace, name, address string
}

const (
	restrictedContainer = "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, " +
		"runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}"
	peerContainer = `image: "` + sandbox.PeerImage + `", command: [peer], ` + restrictedContainer + `,
  ports: [{name: http, containerPort: 8080}, {name: streams, containerPort: 8443}, {name: echo, containerPort: 7000}],
  readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 1, timeoutSeconds: 20, failureThreshold: 1}`
	// peerSpec is for a pod that the test makes on the remote itself.
	peerSpec = "{containers: [{name: main, " + peerContainer + "}]}"
)

// createPeer makes a host pod with the label app=NAME. With firstRequests, an init container named "first" gets
// those addresses once, and fails the pod if one does not answer.
func (r *rig) createPeer(name string, firstRequests []string, edits ...func(*corev1.Pod)) {
	r.Helper()
	pod := parityPod{metadata: "labels: {app: " + name + "}", main: peerContainer}
	if len(firstRequests) > 0 {
		pod.spec = fmt.Sprintf(`initContainers: [{name: first, image: %q, command: [peer, get, "%s"], %s,
  terminationMessagePolicy: FallbackToLogsOnError}]`, sandbox.PeerImage, strings.Join(firstRequests, `", "`), restrictedContainer)
	}
	pod.create(r, name, edits...)
}

// awaitPeer waits until a forwarded peer, or the pod of a shadow, is ready.
func (r *rig) awaitPeer(name string) peer {
	r.Helper()
	pod := r.awaitPod(name, func(p *corev1.Pod) bool { return isPodReady(p) || p.Status.Phase == corev1.PodFailed })
	if !isPodReady(pod) {
		r.Fatalf("pod %s has failed: %s", name, &pod.Status)
	}
	return peer{r.remote, r.remoteNamespace, name, r.awaitCopy(name).Status.PodIP}
}

// startPeer forwards a peer.
func (r *rig) startPeer(name string, edits ...func(*corev1.Pod)) peer {
	r.Helper()
	r.createPeer(name, nil, edits...)
	return r.awaitPeer(name)
}

// startLocalPeer runs a peer on the host's real node.
func (r *rig) startLocalPeer(name string, edits ...func(*corev1.Pod)) peer {
	r.Helper()
	r.createPeer(name, nil, append(edits, func(p *corev1.Pod) { p.Spec.NodeSelector, p.Spec.NodeName = nil, r.host.Node })...)
	return peer{r.host, r.namespace, name, r.awaitPod(name, isPodReady).Status.PodIP}
}

// checkFirstRequests waits for a peer that was made with first requests, and compares the answers that it got.
func (r *rig) checkFirstRequests(name, want string) peer {
	r.Helper()
	p := r.awaitPeer(name)
	log, err := parityLog(r, name, "first")
	r.must(err)
	r.equal("the first answers to "+name, parityWords(log), want)
	return p
}

func (r *rig) ask(p peer, command ...string) (string, error) {
	return p.cluster.AskPeer(r.Context(), p.namespace, p.name, command...)
}

// checkAnswer runs a peer's command once.
func (r *rig) checkAnswer(p peer, want string, command ...string) {
	r.Helper()
	if got, err := r.ask(p, command...); err != nil || got != want {
		r.Fatalf("%s in %s: got %q and the error %v, want %q", command, p.name, got, err, want)
	}
}

// awaitAnswer runs a peer's command until its answer matches a pattern.
func (r *rig) awaitAnswer(p peer, pattern string, command ...string) {
	r.Helper()
	parityAwait(r, fmt.Sprint(command, " in ", p.name), pattern, func() (any, error) { return r.ask(p, command...) })
}

// wasReset is how a connection fails that is not left to hang, and that does not pass for a clean end.
const wasReset = ".*connection reset by peer"

// failsWith runs a peer's command once, and returns nil if its error matches a pattern.
func (r *rig) failsWith(p peer, pattern string, command ...string) error {
	_, err := r.ask(p, command...)
	return parityMatch(fmt.Sprint("the error of ", command, " in ", p.name), fmt.Sprint(err), pattern)
}

// checkRefusalIsReported waits for the count of a kind of refusal, and for a line in the log that names a client.
func (r *rig) checkRefusalIsReported(direction, result, count string, client peer) {
	r.Helper()
	r.awaitSeries(fmt.Sprintf("farnode_network_connections_total{direction=%q,result=%q} %s", direction, result, count))
	routingAwaitLog(r, fmt.Sprintf("result=%s source=%s ", result, client.address))
}

// peerService returns a Service with the three ports of the peers that have a label app, each by name.
func peerService(name, app string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: %s}, ports: [
  {name: http, port: 80, targetPort: http}, {name: streams, port: 443, targetPort: streams}, {name: echo, port: 7, targetPort: echo}]}}`,
		name, app)
}

func (r *rig) applyService(name, spec string) {
	r.Helper()
	r.apply("{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {" + spec + "}}")
}

// startWebOnHost runs the peer "server" on the host, behind the Service "web", and returns once that Service works there.
func (r *rig) startWebOnHost() peer {
	r.Helper()
	r.apply(peerService("web", "server"))
	server := r.startLocalPeer("server")
	r.awaitAnswer(server, "server", "get", "web")
	return server
}

func (r *rig) standIns() ([]corev1.Service, error) {
	list, err := r.remote.Client.CoreV1().Services(r.remoteNamespace).
		List(r.Context(), metav1.ListOptions{LabelSelector: "farnode.dev/kind=hostservice"})
	return list.Items, err
}

// awaitStandIn waits for the remote Service that leads to a host Service.
func (r *rig) awaitStandIn(name string) (found corev1.Service) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		all, err := r.standIns()
		if err != nil {
			return err
		}
		at := slices.IndexFunc(all, func(s corev1.Service) bool { return strings.HasPrefix(s.Name, "host-"+name+"-") })
		if at < 0 {
			return fmt.Errorf("the Service %s has no stand-in", name)
		}
		found = all[at]
		return nil
	})
	return found
}

const relayPods = "farnode.dev/kind=relay"

// awaitRelays waits until the remote namespace has exactly this many relays, all Ready, and none of some earlier ones.
func (r *rig) awaitRelays(count int, gone ...corev1.Pod) (relays []corev1.Pod) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		list, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).List(r.Context(), metav1.ListOptions{LabelSelector: relayPods})
		if err != nil {
			return err
		}
		relays = list.Items
		for _, relay := range relays {
			if slices.ContainsFunc(gone, func(old corev1.Pod) bool { return old.UID == relay.UID }) {
				return fmt.Errorf("relay %s has not been replaced", relay.Name)
			}
			if !isPodReady(&relay) || relay.DeletionTimestamp != nil {
				return fmt.Errorf("relay %s is not Ready: %s", relay.Name, &relay.Status)
			}
		}
		return wantThat(len(relays) == count, "there are %d relays, want %d", len(relays), count)
	})
	return relays
}

// awaitEndpoints waits until farnode's EndpointSlices for a host Service are these, as in "pod=true other=false" for their readiness.
func (r *rig) awaitEndpoints(service, want string) {
	r.Helper()
	selector := discoveryv1.LabelManagedBy + "=farnode.dev," + discoveryv1.LabelServiceName + "=" + service
	parityAwait(r, "farnode's endpoints of "+service, want, func() (any, error) {
		list, err := r.host.Client.DiscoveryV1().EndpointSlices(r.namespace).List(r.Context(), metav1.ListOptions{LabelSelector: selector})
		var found []string
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				found = append(found, fmt.Sprint(endpoint.TargetRef.Name, "=", *endpoint.Conditions.Ready))
			}
		}
		slices.Sort(found)
		return strings.Join(found, " "), err
	})
}
