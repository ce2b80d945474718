//go:build bench

package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// probes is how many running pods take turns to change.
const probes = 25

func TestFairness(t *testing.T) {
	r := playedRig(t, pods{})
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	busy, other := r.through(f, pods{}), r.through(f, pods{})
	busy.script, other.script = runs, runs
	busy.burst(probes)
	other.burst(probes)
	busy.script = ends

	began := time.Now()
	bursting, stop := context.WithCancel(r.ctx)
	defer stop()
	results := map[string]func() []float64{
		"fair/status":       paced(bursting, 200*time.Millisecond, busy.changer()),
		"fair/other-status": paced(bursting, 200*time.Millisecond, other.changer()),
		"fair/other-create": paced(bursting, 500*time.Millisecond, func(int) float64 { return other.trip() }),
	}
	r.profile(f, "fairness", "profile?seconds=4")
	length := busy.burst(burstSize)
	stop()
	for measure, result := range results {
		took := result()
		r.must(context.Cause(r.ctx))
		t.Logf("%s: median %.0f ms of %d", measure, median(took), len(took))
		r.ratio(measure, p99(took), millis(length))
	}
	r.ratio("fair/status/written", p99(busy.untilWritten(began)), millis(length))
}

// untilWritten is the part of each probe's time from the remote's receipt of the change to the host's receipt of farnode's write.
func (w *route) untilWritten(since time.Time) (took []float64) {
	writes := func(s *side, ours bool) map[string][]time.Time {
		byPod := map[string][]time.Time{}
		for _, e := range s.Audit(w, func(e sandbox.AuditEvent) bool {
			wroteStatus := e.Object.Subresource == "status" && e.Code == http.StatusOK
			inScope := e.Time.After(since) && e.Object.Namespace == w.namespace
			return wroteStatus && inScope && isFarnode(e.User) == ours
		}) {
			byPod[e.Object.Name] = append(byPod[e.Object.Name], e.Time)
		}
		return byPod
	}
	// A server logs a request after it has answered.
	time.Sleep(time.Second)
	changed, mirrored := writes(w.remote, false), writes(w.host, true)
	for serial := range int64(probes) {
		name := w.name(serial + 1)
		if len(changed[name]) != len(mirrored[name]) {
			w.Fatalf("%s changed %d times, and was written %d times", name, len(changed[name]), len(mirrored[name]))
		}
		for i, at := range changed[name] {
			took = append(took, millis(mirrored[name][i].Sub(at)))
		}
	}
	return took
}

// TestFairnessToCreates is the other direction: new pods while the statuses of a thousand running ones change at once.
func TestFairnessToCreates(t *testing.T) {
	r := playedRig(t, pods{})
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	w := r.through(f, pods{})
	w.script = runs
	w.burst(burstSize)
	// A new pod's own status would wait behind the thousand, so its time ends on the remote.
	arrivals := &route{rig: r, namespace: w.namespace}
	arrivals.listen(r.remote, pods{})

	bursting, stop := context.WithCancel(r.ctx)
	defer stop()
	result := paced(bursting, 250*time.Millisecond, func(i int) float64 {
		name := fmt.Sprint("new-", i)
		arrived := arrivals.await(name, w.kind.free)
		w.create(name)
		return millis(arrived())
	})
	r.profile(f, "fairness-to-creates", "profile?seconds=3")
	began, waits := time.Now(), make([]func() time.Duration, burstSize)
	inParallel(burstSize, func(i int) { waits[i] = w.change(i + 1) })
	for _, wait := range waits {
		wait()
	}
	length := time.Since(began)
	stop()
	took := result()
	r.must(context.Cause(r.ctx))
	t.Logf("median %.0f ms of %d", median(took), len(took))
	r.ratio("fair/create", p99(took), millis(length))
}

// changer keeps a change from overtaking the last one of its pod, and counts the wait for that too.
func (w *route) changer() func(i int) float64 {
	var turns [probes]sync.Mutex
	return func(i int) float64 {
		began := time.Now()
		turns[i%probes].Lock()
		defer turns[i%probes].Unlock()
		w.change(i%probes + 1)()
		return millis(time.Since(began))
	}
}

// change writes a new status on a running pod's copy. wait returns when the host shows it.
func (w *route) change(serial int) (wait func() time.Duration) {
	copied, message := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: w.name(int64(serial))}}, time.Now().String()
	wait = w.await(copied.Name, func(o object) bool { return o.(*corev1.Pod).Status.Message == message })
	_, err := w.kind.patch(w.ctx, w.remote, copied, types.MergePatchType, fmt.Sprintf(`{"status": {"message": %q}}`, message), "status")
	w.expect(err)
	return wait
}

// paced starts a probe at each interval until ctx ends, however long the earlier ones take.
func paced(ctx context.Context, interval time.Duration, probe func(i int) float64) (results func() []float64) {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		took    []float64
	)
	running.Go(func() {
		for i, began := 0, time.Now(); ctx.Err() == nil; i++ {
			running.Go(func() {
				result := probe(i)
				mu.Lock()
				defer mu.Unlock()
				took = append(took, result)
			})
			time.Sleep(time.Until(began.Add(time.Duration(i+1) * interval)))
		}
	})
	return func() []float64 { running.Wait(); return took }
}
