//go:build bench

package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	connections = 2000
	// freeTimeout is how long farnode and the relay get to free them.
	freeTimeout = 10 * time.Second
	// freeMiB is what may stay, a tenth of what the connections may take. Go keeps some records for each goroutine and socket that it has had.
	freeMiB = 10
)

// footprint is what a process holds. Only what connections can change is counted.
type footprint struct {
	mib                     float64
	descriptors, goroutines float64
}

func (f footprint) minus(before footprint) footprint {
	return footprint{f.mib - before.mib, f.descriptors - before.descriptors, f.goroutines - before.goroutines}
}

func (f footprint) isFreed() bool { return f.mib <= freeMiB && f.descriptors <= 0 && f.goroutines <= 0 }

// manyConnections compares both paths with the same start, so that what the first leaves behind counts against the second too.
func (n *network) manyConnections() {
	_, relay := n.awaitPod(sandbox.RelayImage)
	farnodeBefore, relayBefore := n.farnodeFootprint(), n.relayFootprint(relay)
	farnodeResident, relayResident := n.farnode.Usage().Resident, n.statusMiB(relay, "VmRSS:")
	n.farnode.ResetPeak()
	n.must(os.WriteFile(relay.File("clear_refs"), []byte("5"), 0))

	for _, p := range []networkPath{n.inbound, n.outbound} {
		n.holdMany(p, func() {
			if got := n.relayFootprint(relay).minus(relayBefore).descriptors; got < connections-10 {
				n.Fatalf("the relay holds only %.0f more descriptors", got)
			}
		})
		n.count("network/many/farnode/memory", n.farnode.Usage().Peak-farnodeResident)
		n.count("network/many/relay/memory", n.statusMiB(relay, "VmHWM:")-relayResident)

		began := time.Now()
		var inFarnode, inRelay footprint
		for freed := false; !freed && time.Since(began) < freeTimeout; freed = inFarnode.isFreed() && inRelay.isFreed() {
			time.Sleep(500 * time.Millisecond)
			inFarnode, inRelay = n.farnodeFootprint().minus(farnodeBefore), n.relayFootprint(relay).minus(relayBefore)
		}
		n.Logf("%s: measured %.1f s after the close; farnode has %.1f MiB more resident",
			p.name, time.Since(began).Seconds(), n.farnode.Usage().Resident-farnodeResident)
		n.count("network/many/farnode/left/memory", inFarnode.mib)
		n.count("network/many/farnode/left/descriptors", inFarnode.descriptors)
		n.count("network/many/farnode/left/goroutines", inFarnode.goroutines)
		n.count("network/many/relay/left/memory", inRelay.mib)
		n.count("network/many/relay/left/descriptors", inRelay.descriptors)
	}
}

// holdMany calls whileOpen when each connection has carried enough, both ways, to have used every kind of buffer.
func (n *network) holdMany(p networkPath, whileOpen func()) {
	conns := make([]net.Conn, connections)
	inParallel(connections, func(i int) {
		conn, err := p.dial()
		if n.expect(err) {
			conns[i] = conn
			n.expect(ask(conn, request{Up: 32 << 10, Down: 32 << 10}))
		}
	})
	n.must(context.Cause(n.ctx))
	inParallel(connections, func(i int) { n.expect(ask(conns[i], ping)) })
	n.must(context.Cause(n.ctx))
	whileOpen()
	for _, conn := range conns {
		n.must(conn.Close())
	}
}

// farnodeFootprint has farnode collect its garbage, and counts the memory that is still in use.
func (n *network) farnodeFootprint() footprint {
	page := func(path string) string {
		var text strings.Builder
		n.must(fetch(&text, n.farnode, path))
		return text.String()
	}
	heap := page("/debug/pprof/heap?gc=1&debug=1")
	// A metric's value follows its labels.
	_, descriptors, _ := strings.Cut(page("/metrics"), "\nfarnode_process_open_fds")
	return footprint{
		mib:         (n.numberAfter(heap, "# HeapInuse =") + n.numberAfter(heap, "# Stack =")) / mib,
		descriptors: n.numberAfter(descriptors, " "),
		goroutines:  n.numberAfter(page("/debug/pprof/goroutine?debug=1"), "goroutine profile: total"),
	}
}

// relayFootprint has the memory that the kernel sees, and no goroutines, since a relay serves no profile.
func (n *network) relayFootprint(relay player.Process) footprint {
	descriptors, err := os.ReadDir(relay.File("fd"))
	n.must(err)
	return footprint{mib: n.statusMiB(relay, "RssAnon:"), descriptors: float64(len(descriptors))}
}

// countRelayGoroutines ends the relay, which then prints its goroutines, and counts those that still serve a connection.
func (n *network) countRelayGoroutines() {
	pod, relay := n.awaitPod(sandbox.RelayImage)
	// The last connections have only just been closed.
	time.Sleep(time.Second)
	n.must(syscall.Kill(int(relay), syscall.SIGQUIT))
	var dump string
	sandbox.Eventually(n, func() error {
		for _, previous := range []bool{false, true} {
			log, _ := n.remote.core.CoreV1().Pods(n.namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Previous: previous}).DoRaw(n.ctx)
			dump = string(log)
			// The registers come last.
			if strings.Contains(dump, "SIGQUIT") && registers.MatchString(dump) {
				return nil
			}
		}
		return fmt.Errorf("the relay has not printed its goroutines: %s", dump)
	})
	left := 0
	for goroutine := range strings.SplitSeq(dump, "\n\n") {
		if servesConnection.MatchString(goroutine) {
			left++
		}
	}
	if !strings.Contains(dump, "network/tunnel.(*Session)") {
		n.Fatalf("the relay's goroutines do not show its tunnel: %s", dump)
	}
	n.count("network/many/relay/left/goroutines", float64(left))
}

var (
	registers        = regexp.MustCompile(`\n(rip|pc) +0x`)
	servesConnection = regexp.MustCompile(`tunnel\.(Splice|\(\*Stream\))|relay\.\(\*Relay\)\.(forward|dial)`)
)

func (n *network) statusMiB(p player.Process, label string) float64 {
	status, err := os.ReadFile(p.File("status"))
	n.must(err)
	return n.numberAfter(string(status), label) / 1024
}

func (n *network) numberAfter(text, label string) (number float64) {
	_, rest, _ := strings.Cut(text, label)
	if _, err := fmt.Sscan(rest, &number); err != nil {
		n.Fatalf("no number follows %q: %v", label, err)
	}
	return number
}
