package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// A tunnelRig has two relays, behind a proxy that refuses SPDY, with a peer on each cluster and a Service for each peer.
type tunnelRig struct {
	*rig
	server, client peer
	// tunnels holds the latest sandbox.Connection to each relay, by its name.
	tunnels *sync.Map
	// options are those of the first farnode.
	options sandbox.FarnodeOptions
}

func newTunnelRig(t *testing.T) tunnelRig {
	t.Helper()
	r := tunnelRig{tunnels: &sync.Map{}}
	r.rig = newNetworkRig(t, setup{network: bothDirections, before: func(inner *rig, o *sandbox.FarnodeOptions) {
		r.options = *o
		inner.link.Hook(func(e *sandbox.Exchange) {
			header := e.Request.Header
			if strings.Contains(header.Get("Upgrade")+header.Get("Sec-WebSocket-Protocol"), "SPDY") {
				e.Answer(http.StatusForbidden)
			} else if e.Object.Subresource == "portforward" {
				r.tunnels.Store(e.Object.Name, e.Connection())
			}
		})
	}})
	r.server = r.startWebOnHost()
	r.awaitStandIn("web")
	r.apply(peerService("client", "client"))
	r.client = r.startPeer("client")
	return r
}

func (r tunnelRig) step(name string, test func(tunnelRig)) step {
	return step{name, func(sub *rig) {
		r.rig = sub
		test(r)
	}}
}

func (r tunnelRig) tunnelTo(relay corev1.Pod) sandbox.Connection {
	tunnel, _ := r.tunnels.Load(relay.Name)
	return tunnel.(sandbox.Connection)
}

// holdThroughEachRelay opens a connection through each relay, under its name, and one inbound under the name "inbound".
func (r tunnelRig) holdThroughEachRelay() []corev1.Pod {
	r.Helper()
	relays := r.awaitRelays(2)
	r.awaitSeries("farnode_network_tunnels 2")
	for _, port := range r.awaitStandIn("web").Spec.Ports {
		for _, relay := range relays {
			if port.Port == 7 {
				r.checkAnswer(r.client, "ok", "hold", relay.Name, relay.Status.PodIP+":"+port.TargetPort.String())
			}
		}
	}
	r.awaitAnswer(r.server, "ok", "hold", "inbound", "client:7")
	return relays
}

func (r tunnelRig) checkAllAreHeld(relays []corev1.Pod) {
	r.Helper()
	for _, relay := range relays {
		r.checkAnswer(r.client, "ok", "ping", relay.Name)
	}
	r.checkAnswer(r.server, "ok", "ping", "inbound")
}

// The bounds are several times those that farnode promises, since other tests share the cores. The log has the real times.
const (
	closedBound = 20 * time.Second
	silentBound = 45 * time.Second
)

func TestTunnelsBehindAProxyThatRefusesSPDYOutliveFaults(t *testing.T) {
	parallel(t)
	r := newTunnelRig(t)
	deleteRelay := func(options metav1.DeleteOptions) func(tunnelRig, corev1.Pod) {
		return func(r tunnelRig, relay corev1.Pod) {
			r.must(r.remote.Client.CoreV1().Pods(relay.Namespace).Delete(r.Context(), relay.Name, options))
		}
	}
	losing := func(name string, bound time.Duration, lose func(tunnelRig, corev1.Pod)) step {
		return r.step(name+" breaks only its own connections", func(r tunnelRig) { r.checkLoss(bound, lose) })
	}
	r.runSteps(
		r.step("a proxy's idle limit cuts no quiet connection", tunnelRig.checkIdleness),
		r.step("a reload cuts nothing, even if it starts a new term", tunnelRig.checkReloads),
		losing("a tunnel that is reset", closedBound, func(r tunnelRig, relay corev1.Pod) { r.tunnelTo(relay).Reset() }),
		losing("a tunnel that dies without closing", silentBound, func(r tunnelRig, relay corev1.Pod) { r.tunnelTo(relay).Cut() }),
		losing("a relay that is deleted", closedBound, deleteRelay(metav1.DeleteOptions{})),
		losing("a relay that is deleted by force", closedBound, deleteRelay(*metav1.NewDeleteOptions(0))),
		r.step("a reload that unlists a Service ends its connections, and no other", tunnelRig.checkUnlisting),
		r.step("a new leader takes over the same relays", tunnelRig.checkChangeOfLeader),
	)
}

func (r tunnelRig) checkIdleness() {
	const limit = 6 * time.Second
	relays := r.holdThroughEachRelay()
	first := r.tunnelTo(relays[0])
	for _, relay := range relays {
		defer r.tunnelTo(relay).LimitIdleness(limit)()
	}
	sandbox.Consistently(r, 2*limit, func() error { return wantThat(r.tunnelTo(relays[0]) == first, "the tunnel was opened again") })
	r.checkAllAreHeld(relays)
}

func (r tunnelRig) checkReloads() {
	relays, network := r.holdThroughEachRelay(), r.networkConfig(bothDirections, "")
	r.reconfigure(network + "rewrites: {images: [{from: other.example, to: mirror.example}]}\n")
	r.checkAllAreHeld(relays)

	outage := r.measureOutage(func() {
		r.reconfigure(network + "capacity: {cpu: 7}\n")
		r.awaitOffer("cpu=7/7")
		// A pod that is sent shows that the new term's controllers have read everything.
		r.createPeer("afterwards", nil, unschedulable)
		r.awaitCopy("afterwards")
	})
	r.equal("new connections that failed", outage.failures, 0)
	r.checkAllAreHeld(relays)
	r.checkAnswer(r.server, "client", "get", "client")
}

func (r tunnelRig) checkLoss(bound time.Duration, lose func(tunnelRig, corev1.Pod)) {
	relays := r.holdThroughEachRelay()
	lost, other := relays[0], relays[1]
	outage := r.measureOutage(func() {
		lose(r, lost)
		sandbox.Eventually(r, func() error { return r.failsWith(r.client, wasReset, "ping", lost.Name) })
		r.awaitRelays(2)
		r.awaitSeries("farnode_network_tunnels 2")
	})
	r.checkAnswer(r.client, "ok", "ping", other.Name)
	r.awaitAnswer(r.server, "client", "get", "client")
	if outage.lastFailure > bound {
		r.Errorf("a connection that began %s after the fault failed, and the bound is %s", outage.lastFailure, bound)
	}
}

func (r tunnelRig) checkUnlisting() {
	relays := r.holdThroughEachRelay()
	r.reconfigure(r.networkConfig("inbound: true", ""))
	for _, relay := range relays {
		sandbox.Eventually(r, func() error { return r.failsWith(r.client, wasReset, "ping", relay.Name) })
	}
	sandbox.Eventually(r, func() error { return r.failsWith(r.client, wasReset, "hold", "unlisted", "web:7") })
	r.checkAnswer(r.server, "ok", "ping", "inbound")

	r.reconfigure(r.networkConfig(bothDirections, ""))
	r.awaitAnswer(r.client, "server", "get", "web")
}

func (r tunnelRig) checkChangeOfLeader() {
	before := r.holdThroughEachRelay()
	standby := box.StartFarnode(r, r.options)
	r.awaitStandby(standby)
	outage := r.measureOutage(func() {
		r.equal("exit code", r.farnode.Stop(), 0)
		r.farnode = standby
		r.awaitSeries("farnode_network_tunnels 2")
		r.awaitAnswer(r.client, "server", "get", "web")
		r.awaitAnswer(r.server, "client", "get", "client")
	})
	if outage.lastFailure > silentBound {
		r.Errorf("a connection that began %s after the leader stopped failed, and the bound is %s", outage.lastFailure, silentBound)
	}
	for i, relay := range r.awaitRelays(2) {
		r.must(r.failsWith(r.client, wasReset, "ping", relay.Name))
		r.equal("the UID of "+relay.Name, relay.UID, before[i].UID)
	}
}

// An outage is what new outbound connections met during a fault.
type outage struct {
	attempts, failures int
	// lastFailure is when the last one that failed began, counted from the start of the fault.
	lastFailure, slowestSuccess time.Duration
}

// measureOutage starts a new connection at short intervals, without waiting for the last, while fault runs and a little longer.
func (r tunnelRig) measureOutage(fault func()) *outage {
	const interval, afterwards = 100 * time.Millisecond, 15
	o := &outage{}
	var mu sync.Mutex
	var attempts sync.WaitGroup
	start, over := time.Now(), make(chan struct{})
	attempt := func() {
		began := time.Now()
		_, err := r.ask(r.client, "get", "web")
		mu.Lock()
		defer mu.Unlock()
		o.attempts++
		if err != nil {
			o.failures++
			o.lastFailure = max(o.lastFailure, began.Sub(start))
		} else {
			o.slowestSuccess = max(o.slowestSuccess, time.Since(began))
		}
	}
	attempts.Go(func() {
		for left := afterwards; left > 0; time.Sleep(interval) {
			attempts.Go(attempt)
			select {
			case <-over:
				left--
			default:
			}
		}
	})
	defer func() {
		close(over)
		attempts.Wait()
		r.Logf("%d of %d new connections failed, the last of them begun after %.1f s; the slowest that succeeded took %.1f s",
			o.failures, o.attempts, o.lastFailure.Seconds(), o.slowestSuccess.Seconds())
	}()
	fault()
	return o
}
