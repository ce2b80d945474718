//go:build bench

package bench

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/test/sandbox"
)

// submitters is how many creates a burst has in flight.
const submitters = 16

// pause follows a round trip, since the writes after the final status belong to none. With less, farnode would put those off.
const pause = 100 * time.Millisecond

// A route is one way for a kind to reach the remote, in a namespace of its own. The client is the same on all.
type route struct {
	*rig
	kind      kind
	namespace string
	// entry is where workloads are created, and their status is awaited.
	entry    *side
	template object
	script   string
	// created hears of each workload, for the limit to take it from there.
	created func(object)

	serial atomic.Int64
	// awaited holds an expectation by name.
	awaited sync.Map
}

type expectation struct {
	holds func(object) bool
	seen  chan time.Time
}

func (r *rig) route(k kind, entry *side, node string) *route {
	return r.routeIn(r.namespace(), k, entry, node)
}

func (r *rig) routeIn(namespace string, k kind, entry *side, node string) *route {
	w := &route{rig: r, kind: k, namespace: namespace, entry: entry, template: k.build(node), script: ends, created: func(object) {}}
	w.listen(entry, k)
	return w
}

// listen lets await see the route's workloads on one side.
func (w *route) listen(s *side, k kind) {
	w.follow(w.ctx, s, k, w.namespace, func(o object) {
		if e, ok := w.awaited.Load(o.GetName()); ok && e.(*expectation).holds(o) && w.awaited.CompareAndDelete(o.GetName(), e) {
			e.(*expectation).seen <- time.Now()
		}
	})
}

func (r *rig) floor(k kind) *route { return r.route(k, r.remote, "") }

func (r *rig) through(f *sandbox.Farnode, k kind) *route { return r.route(k, r.host, f.NodeName) }

// withPeer stops MultiKueue after measure, so that it costs the others nothing. It does nothing without root, or with -peer=false.
func (r *rig) withPeer(measure func(*route)) {
	if !*peerFlag || !box.HasNodes() {
		r.Log("left out: the peer, which needs root and -peer")
		return
	}
	w, life := r.route(rayJobs{}, r.host, ""), &shortLife{T: r}
	defer life.end()
	w.template.SetLabels(map[string]string{"kueue.x-k8s.io/queue-name": sandbox.MultiKueueQueue})
	job := w.template.(*unstructured.Unstructured).Object
	r.must(unstructured.SetNestedField(job, true, "spec", "suspend"))
	r.must(unstructured.SetNestedField(job, "kueue.x-k8s.io/multikueue", "spec", "managedBy"))
	box.StartMultiKueue(life, r.host.Cluster, r.remote.Cluster, w.namespace)
	measure(w)
}

// shortLife runs clean-ups before its test ends.
type shortLife struct {
	sandbox.T
	cleanups []func()
}

func (l *shortLife) Cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

func (l *shortLife) end() {
	for i := range l.cleanups {
		l.cleanups[len(l.cleanups)-1-i]()
	}
}

func (w *route) name(serial int64) string { return "task-" + strconv.FormatInt(serial, 10) }

// await returns a function that waits until the named workload is seen to be so, and says how long that took from now.
func (w *route) await(name string, holds func(object) bool) (wait func() time.Duration) {
	e, began := &expectation{holds, make(chan time.Time, 1)}, time.Now()
	w.awaited.Store(name, e)
	return func() time.Duration {
		select {
		case at := <-e.seen:
			return at.Sub(began)
		case <-time.After(5 * time.Minute):
			w.abort(fmt.Errorf("%s %s/%s is stuck", w.kind, w.namespace, name))
		case <-w.ctx.Done():
		}
		return 0
	}
}

// submit creates a workload. wait returns when it has got as far as its script goes.
func (w *route) submit() (name string, wait func() time.Duration) {
	name, done := w.name(w.serial.Add(1)), w.kind.succeeded
	if w.script == runs {
		done = func(o object) bool { return o.(*corev1.Pod).Status.Phase == corev1.PodRunning }
	}
	wait = w.await(name, done)
	w.create(name)
	return name, wait
}

func (w *route) create(name string) { w.createFrom(w.template, name) }

func (w *route) createFrom(template object, name string) {
	o, labels := template.DeepCopyObject().(object), map[string]string{
		scriptLabel: w.script, "project": "forecasts", "domain": "production",
	}
	maps.Copy(labels, o.GetLabels())
	o.SetName(name)
	o.SetNamespace(w.namespace)
	o.SetLabels(labels)
	if created, err := w.kind.create(w.ctx, w.entry, o); w.expect(err) {
		w.created(created)
	}
}

// trip returns the milliseconds of one round trip.
func (w *route) trip() float64 {
	_, wait := w.submit()
	return millis(wait())
}

// trips returns the median of n round trips, after a fifth as many to warm up.
func (w *route) trips(n int) float64 { return median(w.timeTrips(n + n/5)[n/5:]) }

func (w *route) timeTrips(n int) (took []float64) {
	for range n {
		took = append(took, w.trip())
		time.Sleep(pause)
	}
	w.must(context.Cause(w.ctx))
	return took
}

// burst returns the time from the first create until the last status is seen.
func (w *route) burst(n int) time.Duration {
	began, waits := time.Now(), make([]func() time.Duration, n)
	inParallel(n, func(i int) { _, waits[i] = w.submit() })
	for _, wait := range waits {
		wait()
	}
	w.must(context.Cause(w.ctx))
	return time.Since(began)
}

// rate returns the workloads a second of a burst, after a small one to warm up.
func (w *route) rate(n int) float64 {
	w.burst(n / 25)
	time.Sleep(time.Second)
	return float64(n) / w.burst(n).Seconds()
}

func (w *route) awaitNoCopies() {
	sandbox.Eventually(w, func() error {
		left, err := w.remote.core.CoreV1().Pods(w.namespace).List(w.ctx, metav1.ListOptions{})
		if err == nil && len(left.Items) > 0 {
			return fmt.Errorf("%d copies are left", len(left.Items))
		}
		return err
	})
}

func inParallel(n int, step func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range submitters {
		group.Go(func() {
			for i := next.Add(1); i <= int64(n); i = next.Add(1) {
				step(int(i - 1))
			}
		})
	}
	group.Wait()
}
