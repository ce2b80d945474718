package gateway

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func admitAll(context.Context, netip.Addr, Target) error { return nil }

// expose has an echo server stand for a port of task's copy.
func (n *network) expose(server *echoServer, admit Admit) (Target, uint16) {
	n.t.Helper()
	target := Target{Pod: task, UID: "host", Port: portOf(server)}
	port, err := n.Expose(target, admit)
	if err != nil {
		n.t.Fatal(err)
	}
	return target, port
}

func TestTheHostReachesAnExposedPortUntilItIsConcealed(t *testing.T) {
	n := newNetwork(t)
	kept, keptPort := n.expose(n.service, admitAll)
	_, otherPort := n.expose(newEchoServer(t), admitAll)
	stays, goes := n.dial(keptPort).checkEcho(t), n.dial(otherPort).checkEcho(t)
	n.awaitCount(inbound, connected, 2)

	n.Conceal(task, []Target{kept})
	goes.checkReset(t)
	eventually(t, "the port is closed", func() bool { return n.dial(otherPort).err != nil })
	stays.checkEcho(t)

	n.Conceal(task, nil)
	stays.checkReset(t)
	if pods := n.ExposedPods(); len(pods) > 0 {
		t.Errorf("%v still have ports", pods)
	}
}

func TestATargetKeepsItsPortAndTakesTheNewestPolicy(t *testing.T) {
	n := newNetwork(t)
	_, port := n.expose(n.service, admitAll)
	_, again := n.expose(n.service, func(_ context.Context, client netip.Addr, _ Target) error {
		if client != loopback {
			t.Errorf("the client is %s", client)
		}
		return errors.New("a policy isolates it")
	})
	if again != port {
		t.Errorf("the port went from %d to %d", port, again)
	}
	n.dial(port).checkReset(t)
	n.checkRefused(inbound, refusedPolicy, 1)
}

func TestAPodThatCannotBeReachedResetsItsClients(t *testing.T) {
	for name, arrange := range map[string]func(*network){
		"its address may be a stranger's": func(n *network) { n.setCopy(borrowed, corev1.PodFailed) },
		"it has gone":                     func(n *network) { n.index.Clear() },
		"its namespace has no relay":      func(n *network) { n.setCopy("other", corev1.PodRunning) },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t)
			_, port := n.expose(n.service, admitAll)
			arrange(n)
			n.dial(port).checkReset(t)
			n.checkRefused(inbound, unreachable, 1)
		})
	}
}

func TestAPodThatDoesNotListenResetsItsClients(t *testing.T) {
	n := newNetwork(t)
	_, port := n.expose(n.service, admitAll)
	_ = n.service.Close()
	n.dial(port).checkReset(t)
}
