//go:build bench

package bench

import (
	"encoding/binary"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	// addedRoundTrip is what the far link adds, half of it each way.
	addedRoundTrip = 50 * time.Millisecond
	streamRounds   = 3
	// A stream's first rampMiB open its window, and the next streamMiB give its rate.
	rampMiB, streamMiB = 16, 64
	stallRounds        = 3
	stallRequests      = 100
)

func TestNetwork(t *testing.T) {
	r := realRig(t)
	r.remote.LoadRelayImage(t)
	near := r.startNetwork("network/near", r.remoteAccount.Kubeconfig, "")
	far := r.startNetwork("network/far", r.remote.FromAfar(t, r.remoteAccount, addedRoundTrip/2), "")
	near.awaitPaths()
	far.awaitPaths()

	// These come first, while nothing has raised the memory that they are compared with.
	near.manyConnections()
	near.connects(100)
	far.connects(5)
	near.streams()
	far.streams()
	near.stalledReaders()
	near.countRelayGoroutines()
}

func (n *network) timeOne(conn net.Conn, r request) float64 {
	began := time.Now()
	n.must(ask(conn, r))
	return millis(time.Since(began))
}

// connects takes a request on an open connection of kubectl for a round trip to the remote.
func (n *network) connects(rounds int) {
	// What a close sets off belongs to neither request, and both find the cores equally idle.
	const pause = 2 * time.Millisecond
	paths := []networkPath{n.kubectl, n.inbound, n.outbound}
	open, onOpen, onNew := map[string]net.Conn{}, map[string][]float64{}, map[string][]float64{}
	for _, p := range paths {
		open[p.name] = n.open(p)
		defer open[p.name].Close()
		n.timeOne(open[p.name], ping)
	}
	for range rounds {
		for _, p := range paths {
			time.Sleep(pause)
			began := time.Now()
			conn := n.open(p)
			n.must(ask(conn, ping))
			onNew[p.name] = append(onNew[p.name], millis(time.Since(began)))
			n.must(conn.Close())
			time.Sleep(pause)
			onOpen[p.name] = append(onOpen[p.name], n.timeOne(open[p.name], ping))
		}
	}
	for _, p := range paths {
		first, later := median(onNew[p.name]), median(onOpen[p.name])
		n.Logf("%s, %s: %.2f ms to connect and ask, %.2f ms on an open connection", n.name, p.name, first, later)
		n.ratio(n.name+"/connect/"+p.name, first-later, median(onOpen[n.kubectl.name]))
	}
}

// streams compares paths by the way that the bytes go, since kubectl has no outbound connection.
func (n *network) streams() {
	paths := []networkPath{n.kubectl, n.inbound, n.outbound}
	for _, towards := range []string{"host", "remote"} {
		n.profile(n.farnode, strings.ReplaceAll(n.name, "/", "-")+"-to-"+towards, "profile?seconds=3")
		steady, whole := map[string][]float64{}, map[string][]float64{}
		for range streamRounds {
			for _, p := range paths {
				conn := n.open(p)
				ramp, rest := n.timeOne(conn, p.moving(rampMiB, towards)), n.timeOne(conn, p.moving(streamMiB, towards))
				n.must(conn.Close())
				steady[p.name] = append(steady[p.name], 1000*streamMiB/rest)
				whole[p.name] = append(whole[p.name], 1000*(rampMiB+streamMiB)/(ramp+rest))
			}
		}
		for _, p := range paths {
			n.Logf("%s, %s, to the %s: %.0f MiB/s", n.name, p.name, towards, steady[p.name])
		}
		for _, p := range paths[1:] {
			measure := n.name + "/stream/" + p.name + "/" + towards
			n.ratio(measure, median(steady[p.name]), median(steady[n.kubectl.name]))
			n.ratio(measure+"/whole", median(whole[p.name]), median(whole[n.kubectl.name]))
		}
	}
}

// moving returns the request that moves this much towards the host or the remote.
func (p networkPath) moving(sizeMiB int64, towards string) request {
	if uploads := p.fromPod == (towards == "host"); uploads {
		return request{Up: sizeMiB * mib, Down: 1}
	}
	return request{Down: sizeMiB * mib}
}

func (n *network) stalledReaders() {
	for _, p := range []networkPath{n.inbound, n.outbound} {
		conn := n.open(p)
		var alone, beside []float64
		for range stallRounds {
			alone = append(alone, n.timeMany(conn)...)
			stalled := n.stall(p)
			beside = append(beside, n.timeMany(conn)...)
			n.must(stalled.Close())
		}
		n.must(conn.Close())
		n.ratio(n.name+"/stalled/"+p.name, median(beside), median(alone))
	}

	// This can end kubectl's port-forward for good, so it comes last.
	conn := n.open(n.kubectl)
	defer conn.Close()
	n.timeOne(conn, ping)
	defer n.stall(n.kubectl).Close()
	n.awaitSilence()
	defer time.AfterFunc(time.Second, func() { _ = conn.Close() }).Stop()
	n.Logf("beside a stalled reader, kubectl answers within a second: %t", ask(conn, ping) == nil)
}

// timeMany waits for silence first, so that requests alone and beside a stalled reader both follow the same pause.
func (n *network) timeMany(conn net.Conn) (took []float64) {
	n.awaitSilence()
	for range stallRequests {
		took = append(took, n.timeOne(conn, ping))
	}
	return took
}

// awaitSilence returns when every buffer on the way to a stalled reader is full.
func (n *network) awaitSilence() {
	sandbox.Eventually(n, func() error {
		before := n.served.Load()
		time.Sleep(100 * time.Millisecond)
		if n.served.Load() != before {
			return errors.New("the server still sends")
		}
		return nil
	})
}

// stall returns a connection that has read enough of an endless answer for its window to be the largest, and reads no more.
func (n *network) stall(p networkPath) net.Conn {
	conn := n.open(p)
	n.must(conn.SetDeadline(time.Now().Add(sandbox.Timeout)))
	n.must(binary.Write(conn, binary.BigEndian, request{Down: 1 << 40}))
	n.must(discard(conn, rampMiB*mib))
	return conn
}
