//go:build collector

package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// Each container's log stays under the 10 MiB at which a kubelet rotates it, and so the remote has every line.
const (
	printers      = 8
	blocksInRound = 14
	linesInBlock  = 1500
	linesInRound  = blocksInRound * linesInBlock
)

// numberingScript prints each round over some seconds, once its gate is open.
const numberingScript = `n=0
for round in $(seq 0 %d); do
  until [ -e /gates/$round ]; do sleep 0.2; done
  for block in $(seq %d); do seq $n $((n + %[3]d - 1)); n=$((n + %[3]d)); sleep 0.4; done
done`

// tally follows the numbers in a Collector. Each container's must first arrive in order, so a lost one stops the test at once.
type tally struct {
	*rig
	collector *sandbox.Collector
	next      map[string]int
	found     int
	// repeats counts the lines that came again, and oldest is the lowest number among them.
	repeats, oldest int
}

func (c *tally) await(lines int) {
	c.Helper()
	sandbox.Eventually(c, func() error {
		c.collector.Read(c.see)
		return wantThat(c.found >= lines, "the Collector has %d lines of %d: %v", c.found, lines, c.next)
	})
}

func (c *tally) see(record sandbox.LogRecord) {
	container := record.Resource["k8s.container.name"]
	switch number, err := strconv.Atoi(record.Body); {
	case err != nil || number > c.next[container]:
		c.Fatalf("%s has %q where %d is due", container, record.Body, c.next[container])
	case number < c.next[container]:
		c.repeats, c.oldest = c.repeats+1, min(c.oldest, number)
	default:
		c.next[container]++
		c.found++
	}
}

func (r *rig) startNumbering(rounds int) *corev1.Pod {
	pod := r.create("numbers", fmt.Sprintf(numberingScript, rounds-1, blocksInRound, linesInBlock), func(pod *corev1.Pod) {
		printer := pod.Spec.Containers[0]
		printer.VolumeMounts = []corev1.VolumeMount{{Name: "gates", MountPath: "/gates"}}
		pod.Spec.Volumes, pod.Spec.Containers = []corev1.Volume{{Name: "gates"}}, nil
		for i := range printers {
			printer.Name = fmt.Sprint("printer-", i)
			pod.Spec.Containers = append(pod.Spec.Containers, printer)
		}
	})
	r.awaitPod("numbers", isPodReady)
	return pod
}

func TestWithTheCollectorAMillionLinesOutlastEveryFault(t *testing.T) {
	box.NeedNodes(t)
	collector := box.StartCollector(t, "")
	r := newRig(t, exportingLogs(fmt.Sprintf("endpoint: %q", collector.HTTP)))
	handOver := func(end func(*sandbox.Farnode)) {
		end(r.farnode)
		r.farnode = box.StartFarnode(t, r.options)
	}
	const oneRequest, anyNumber = 1 << 20 / 48, printers * linesInRound * 2
	rounds := []struct {
		name       string
		fault      func()
		maxRepeats int
	}{
		{"farnode is killed", func() { r.farnode.Restart() }, anyNumber},
		{"the link is cut, and then reset", func() {
			r.link.Cut()
			time.Sleep(time.Second)
			r.link.Refuse()
			r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
			r.link.Mend()
		}, 0},
		{"the Collector is killed", func() {
			collector.Kill()
			r.awaitExportProblem("connection refused")
			collector.Start()
		}, oneRequest},
		{"the leader stops, and another takes over", func() { handOver(func(f *sandbox.Farnode) { f.Stop() }) }, 0},
		{"the leader is killed, and another takes over", func() { handOver((*sandbox.Farnode).Kill) }, anyNumber},
		{"all three are down until the pod has ended", func() {
			collector.Kill()
			r.awaitExportProblem("connection refused")
			r.link.Refuse()
			r.farnode.Kill()
			parityAwaitCopy(r, "numbers", "Succeeded", func(p *corev1.Pod) any { return p.Status.Phase })
			r.link.Mend()
			r.farnode.Restart()
			r.awaitPhase("numbers", corev1.PodSucceeded)
			collector.Start()
		}, anyNumber},
	}
	pod, c := r.startNumbering(len(rounds)), &tally{rig: r, collector: collector, next: map[string]int{}}
	for i, round := range rounds {
		before, after := i*printers*linesInRound, (i+1)*printers*linesInRound
		c.repeats, c.oldest = 0, after
		r.remoteKubectl("exec", "numbers", "-c", "printer-0", "--", "touch", fmt.Sprint("/gates/", i))
		c.await(before + printers*linesInRound/4)
		struck := c.found - before
		round.fault()
		c.await(after)
		t.Logf("%s after %d lines of %d: %d came again", round.name, struck, after-before, c.repeats)
		if c.repeats > round.maxRepeats || c.oldest < (i-1)*linesInRound {
			t.Errorf("%s: %d lines came again, from number %d", round.name, c.repeats, c.oldest)
		}
		if struck == after-before {
			t.Errorf("%s only after the lines had flowed", round.name)
		}
	}
	r.awaitPositions(pod.UID, printers)
	collector.Read(c.see)
	r.equal("numbers found", c.found, 1_008_000)
}
