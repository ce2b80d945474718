package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	// trafficLabel is on each host's traffic pod, and its value is the name of that pod's Service.
	trafficLabel = "chaos.test/traffic"
	podPort      = 8000
	// store is the host Service that forwarded pods may reach.
	store     = "store"
	storePort = 7000

	// A short connection gives up soon, so that the next one can tell when the network is back.
	shortTimeout = 2 * time.Second
	// A long one waits to see how a silent tunnel ends it.
	longTimeout = 30 * time.Second
)

// The ReplicaSet replaces a pod that the host fails, as it may when the Node is deleted.
const trafficManifest = `{apiVersion: v1, kind: Service, metadata: {name: %[1]s},
  spec: {selector: {%[2]s: %[1]s}, ports: [{port: %[3]d}]}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {%[2]s: %[1]s}},
  template: {metadata: {labels: {%[2]s: %[1]s}}, spec: {nodeSelector: {farnode.dev/cluster: %[4]s},
    automountServiceAccountToken: false, terminationGracePeriodSeconds: 1, containers: [{name: main, image: %[5]q, command: [sleep, 1d]}]}}}}`

// trafficPod is a real copy on the remote's real node. The run plays its program.
type trafficPod struct {
	player.Process
	uid types.UID
	// store is where the pod finds its host's Service.
	store string
}

func (p *trafficPod) is(o *check.Object) bool { return p != nil && p.uid == o.UID }

// networkConfig returns the part of farnode's config that turns the network on, if the run has that.
func (r *run) networkConfig() string {
	if !r.network {
		return ""
	}
	return sandbox.NetworkConfig(fmt.Sprintf("inbound: true, hostServices: [{namespace: %s, name: %s}]", r.name, store), "")
}

func (s *installation) trafficName() string { return "traffic-" + s.host.Name }

// startTraffic returns when connections work in both directions on both hosts. They go on until the run ends.
func (r *run) startTraffic() {
	began := time.Now()
	for i, s := range r.installations {
		listener, err := net.Listen("tcp", box.Address()+":0")
		r.must(err)
		outbound, inbound := check.Path{Host: s.host.Name}, check.Path{Host: s.host.Name, Inbound: true}
		r.serve(listener, outbound)
		s.host.Apply(r, r.name, player.ServiceFor(store, storePort, listener))
		s.host.Apply(r, r.name, fmt.Sprintf(trafficManifest, s.trafficName(), trafficLabel, podPort, r.name, sandbox.BusyboxImage))
		r.background.Go(func() { s.followTrafficPod(inbound) })

		fromPod := func() (net.Conn, error) { return s.dialStoreOf(s) }
		// The other host's pod is the hardest stranger to tell: it has a copy's marks, from a node of the same name.
		fromStranger := func() (net.Conn, error) { return r.installations[1-i].dialStoreOf(s) }
		for _, plan := range []func() check.Plan{shortPlan, longPlan} {
			r.background.Go(func() { r.keepCalling(outbound, fromPod, plan) })
			r.background.Go(func() { r.keepCalling(inbound, s.dialPod, plan) })
			r.background.Go(func() { r.keepCalling(outbound, fromStranger, asStranger(plan)) })
		}
	}
	for _, s := range r.installations {
		if !s.awaitRecovery(began) {
			r.Fatalf("the network of %s does not work before any fault: %v", s.host.Name, r.miscounted(true))
		}
	}
}

func shortPlan() check.Plan {
	return check.Plan{Seed: rand.Uint64(), Pieces: 1, PieceSize: 1 + rand.N[uint16](40<<10)}
}

// longPlan takes up to 4 s, so that every fault finds a connection in mid-flow.
func longPlan() check.Plan {
	return check.Plan{Seed: rand.Uint64(), Pieces: 4 + rand.N[uint8](16), PieceSize: 1 + rand.N[uint16](60<<10), Slow: true}
}

func asStranger(next func() check.Plan) func() check.Plan {
	return func() check.Plan {
		plan := next()
		plan.Stranger = true
		return plan
	}
}

// followTrafficPod serves in each new copy of the host's traffic pod.
func (s *installation) followTrafficPod(inbound check.Path) {
	for pause(s.ctx, 250*time.Millisecond) {
		found := s.copies.list(func(o *check.Object) bool {
			return o.Labels[trafficLabel] == s.trafficName() && o.Running() && !o.Deleting()
		})
		if len(found) != 1 || s.traffic.Load().is(found[0]) {
			continue
		}
		process, err := player.FindProcess(found[0].Status)
		if err != nil {
			continue
		}
		address, aliasErr := player.Resolve(found[0].Spec.PodSpec, store+"."+s.name, storePort)
		listener, err := process.Listen(podPort)
		if err := errors.Join(aliasErr, err); err != nil {
			s.expect(err)
			return
		}
		s.serve(listener, inbound)
		s.traffic.Store(&trafficPod{process, found[0].UID, address})
	}
}

// dialStoreOf connects from this host's pod to the address at which a host's own pod finds its Service.
func (s *installation) dialStoreOf(owner *installation) (net.Conn, error) {
	from, to := s.traffic.Load(), owner.traffic.Load()
	if from == nil || to == nil {
		return nil, errors.New("the traffic pods do not run yet")
	}
	return from.Dial(to.store, shortTimeout)
}

func (s *installation) dialPod() (net.Conn, error) {
	address, err := player.Endpoint(s.ctx, s.host.Client, s.name, s.trafficName())
	if err != nil {
		return nil, err
	}
	return net.DialTimeout("tcp", address, shortTimeout)
}

func (r *run) keepCalling(path check.Path, dial func() (net.Conn, error), next func() check.Plan) {
	for pause(r.ctx, 250*time.Millisecond) {
		plan, began := next(), time.Now()
		conn, err := dial()
		if err != nil {
			continue
		}
		timeout := shortTimeout
		if plan.Slow {
			timeout = longTimeout
		}
		stop := r.limit(conn, timeout)
		r.connections.Called(path, plan, began, check.Call(conn.(*net.TCPConn), plan))
		stop()
	}
}

func (r *run) serve(listener net.Listener, path check.Path) {
	context.AfterFunc(r.ctx, func() { _ = listener.Close() })
	r.background.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				r.expect(err)
				return
			}
			r.background.Go(func() {
				defer r.limit(conn, longTimeout)()
				plan, err := check.Answer(conn.(*net.TCPConn))
				r.connections.Answered(path, plan, err)
			})
		}
	})
}

// limit makes a connection fail after a time, or when the run ends.
func (r *run) limit(conn net.Conn, timeout time.Duration) (stop func() bool) {
	_ = conn.SetDeadline(time.Now().Add(timeout))
	return context.AfterFunc(r.ctx, func() { _ = conn.SetDeadline(time.Now()) })
}
