//go:build bench

package bench

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

var (
	fleetNodesFlag = flag.Int("fleet-nodes", 50, "how many nodes share the pods of TestHundredThousandPods")
	fleetPodsFlag  = flag.Int("fleet-pods", 100_000, "how many pods those nodes have in all")
)

// These count from the restart of the measured node, so that each stretch has the same renewals of watches every time.
// The rest has two of each short watch, and one of each long one.
const (
	restartEnds = 8 * time.Second
	changesEnd  = 20 * time.Second
	restBegins  = 22 * time.Second
	restEnds    = restBegins + 30*time.Second
)

const (
	changeInterval = 25 * time.Millisecond
	// Short pods go through farnode and straight to the remote in rounds that take turns. The first round warms up.
	shortPodRounds, shortPodsEach = 9, 5
	kibibyte, mebibyte            = 1 << 10, 1 << 20
)

// figures are by measure.
type figures map[string]float64

// TestHundredThousandPods measures one node with fixed work twice: while the other nodes have no pod, and when they have all.
func TestHundredThousandPods(t *testing.T) {
	if *fleetNodesFlag < 1 || *fleetPodsFlag < 2**fleetNodesFlag {
		t.Fatal("-fleet-nodes must be at least 1, and -fleet-pods at least twice that")
	}
	began := time.Now()
	l := newFleet(t, *fleetNodesFlag, *fleetPodsFlag / *fleetNodesFlag)
	t.Logf("%d nodes and one more, of %d pods each, serve after %s", len(l.others), l.podsEach, time.Since(began))

	writes := l.fill(l.own)
	empty := l.observe(func(ctx context.Context) func() {
		<-ctx.Done()
		return func() {}
	})
	t.Logf("with no pod on the others: %v", empty)

	writes += l.fill(l.others...)
	l.count("fleet/adoption", float64(writes))
	if writes > 0 {
		t.Fatal("farnode has written to the clones, so they are not like pods that it forwarded")
	}
	full := l.observe(l.changeOthers)
	for _, measure := range slices.Sorted(maps.Keys(full)) {
		if empty[measure] == 0 {
			t.Fatal("nothing was counted for", measure)
		}
		l.ratio("fleet/"+measure, full[measure], empty[measure])
	}
}

// observe restarts the measured node, lets the others' pods change until a context ends, rests, and then runs short pods.
func (l *fleet) observe(change func(context.Context) (awaitShown func())) figures {
	found := figures{}
	l.weighServers(found)
	l.Logf("MiB: %v", found)
	l.own.farnode.Stop()
	scanned, start := l.podsScanned(), l.readMeter()
	sleepUntil := func(since time.Duration) { time.Sleep(time.Until(start.at.Add(since))) }

	l.own.restart(l.podsEach)
	l.Logf("the restart took %s", time.Since(start.at))
	sleepUntil(restartEnds)
	restart := stretch{start, l.readMeter()}
	found["restart/scanned"] = l.podsScanned() - scanned

	changing, stop := context.WithDeadline(l.ctx, start.at.Add(changesEnd))
	defer stop()
	awaitShown := change(changing)
	changes := stretch{restart.to, l.readMeter()}
	sleepUntil(restBegins)
	rest := l.rest(found, time.Until(start.at.Add(restEnds)))
	awaitShown()

	lives := l.runShortPods(found)
	found["memory"], found["cpu"] = l.own.farnode.Usage().Peak, millis(l.own.farnode.Usage().CPU)
	found["restart/requests"], found["restart/bytes"] = l.countRequests(restart, l.isOwn), restart.kibibytes()
	found["changes/bytes"] = changes.kibibytes()
	found["rest/requests"], found["rest/bytes"] = l.countRequests(rest, l.isOwn), rest.kibibytes()
	found["life/requests"] = l.countRequests(lives, l.isOwnWork) / (shortPodRounds * shortPodsEach)
	found["life/bytes"] = lives.kibibytes() / (shortPodRounds * shortPodsEach)
	found["nodes/requests"] = l.countRequests(rest, l.isOthers) / rest.seconds() / float64(len(l.others))
	return found
}

// A meterReading says how many bytes the host had sent to the measured node by some time.
type meterReading struct {
	at    time.Time
	bytes int64
}

func (l *fleet) readMeter() meterReading { return meterReading{time.Now(), l.received.Load()} }

type stretch struct{ from, to meterReading }

func (s stretch) seconds() float64 { return s.to.at.Sub(s.from.at).Seconds() }

func (s stretch) kibibytes() float64 { return float64(s.to.bytes-s.from.bytes) / kibibyte }

func (l *fleet) countRequests(during stretch, match func(sandbox.AuditEvent) bool) float64 {
	byKind := map[string]int{}
	found := l.host.Audit(l, func(e sandbox.AuditEvent) bool {
		return e.Time.After(during.from.at) && e.Time.Before(during.to.at) && match(e)
	})
	for _, e := range found {
		byKind[fmt.Sprint(e.Verb, " ", e.Code)]++
	}
	l.Logf("requests in %.1f s: %v", during.seconds(), byKind)
	return float64(len(found))
}

func (l *fleet) isOwn(e sandbox.AuditEvent) bool { return e.User == l.own.account }

func (l *fleet) isOthers(e sandbox.AuditEvent) bool { return isFarnode(e.User) && !l.isOwn(e) }

// isOwnWork leaves out what goes by the clock.
func (l *fleet) isOwnWork(e sandbox.AuditEvent) bool {
	return l.isOwn(e) && e.Verb != "watch" && e.Object.Resource != "leases"
}

// changeOthers changes one pod of each other node in turn.
func (l *fleet) changeOthers(ctx context.Context) (awaitShown func()) {
	var waits []func()
	for ticks := time.Tick(changeInterval); ctx.Err() == nil; <-ticks {
		if node, serial := len(waits)%len(l.others), len(waits)/len(l.others)+1; serial <= l.podsEach {
			waits = append(waits, l.others[node].touch(serial))
		}
	}
	l.Logf("%d of the others' pods have changed", len(waits))
	return func() {
		for _, wait := range waits {
			wait()
		}
	}
}

// rest also notes what the other nodes and the host's API server take meanwhile.
func (l *fleet) rest(found figures, length time.Duration) stretch {
	nodesBefore, serverBefore, from := l.usageOfOthers(), l.host.Usage(l, "kube-apiserver"), l.readMeter()
	time.Sleep(length)
	rest := stretch{from, l.readMeter()}
	nodes, server, count := l.usageOfOthers(), l.host.Usage(l, "kube-apiserver"), float64(len(l.others))
	found["nodes/memory"] = nodes.Private
	found["nodes/cpu"] = millis(nodes.CPU-nodesBefore.CPU) / rest.seconds() / count
	found["host/cpu"] = millis(server.CPU-serverBefore.CPU) / rest.seconds() / (count + 1)
	return rest
}

func (l *fleet) usageOfOthers() (sum sandbox.Usage) {
	for _, n := range l.others {
		usage := n.farnode.Usage()
		sum.CPU, sum.Private = sum.CPU+usage.CPU, sum.Private+usage.Private
	}
	return sum
}

// runShortPods notes their round trips, and returns when they have been deleted and their copies have gone.
func (l *fleet) runShortPods(found figures) stretch {
	w, from := l.own, l.readMeter()
	w.script = ends
	var through, straight []float64
	for range shortPodRounds {
		through, straight = append(through, w.timeTrips(shortPodsEach)...), append(straight, l.floor.timeTrips(shortPodsEach)...)
	}
	found["trip"], found["floor"] = median(through[shortPodsEach:]), median(straight[shortPodsEach:])

	short := metav1.ListOptions{LabelSelector: scriptLabel}
	l.must(l.host.core.CoreV1().Pods(w.namespace).DeleteCollection(l.ctx, metav1.DeleteOptions{}, short))
	sandbox.Eventually(l, func() error {
		left, err := l.remote.core.CoreV1().Pods(w.namespace).List(l.ctx, short)
		if err == nil && len(left.Items) > 0 {
			return fmt.Errorf("%d copies of short pods are left", len(left.Items))
		}
		return err
	})
	return stretch{from, l.readMeter()}
}

// podsScanned is how many pods the host has read, from its cache or from etcd, to answer lists. Its filters drop some of them.
func (l *fleet) podsScanned() float64 {
	// The label is resource="pods" or resource_prefix="/pods", by version.
	const ofPods = `pods"`
	page := l.getPage(l.host, "/metrics")
	return sumSeries(page, "apiserver_cache_list_fetched_objects_total", ofPods) +
		sumSeries(page, "apiserver_storage_list_fetched_objects_total", ofPods)
}

// weighServers has each API server collect its garbage first, so that its heap is what it needs.
func (l *fleet) weighServers(found figures) {
	for _, s := range []*side{l.host, l.remote} {
		l.getPage(s, "/debug/pprof/heap?gc=1")
		page := l.getPage(s, "/metrics")
		found[s.Name+"/heap"] = sumSeries(page, "go_memstats_heap_alloc_bytes", "") / mebibyte
		found[s.Name+"/memory"] = s.Usage(l, "kube-apiserver").Peak
		found[s.Name+"/etcd/memory"] = s.Usage(l, "etcd").Peak
		found[s.Name+"/etcd/size"] = sumSeries(page, "apiserver_storage_size_bytes", "") / mebibyte
	}
}

func (l *fleet) getPage(s *side, uri string) string {
	page, err := s.Client.CoreV1().RESTClient().Get().RequestURI(uri).DoRaw(l.ctx)
	l.must(err)
	return string(page)
}
