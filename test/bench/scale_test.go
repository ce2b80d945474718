//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	thousands = 10
	// Each cluster gets this many unrelated pods, and as many Secrets.
	unrelatedEach = 5000
	// settling outlasts farnode's first look at every workload, and its search for copies that have lost their marks.
	settling = 14 * time.Second
)

func TestIdle(t *testing.T) {
	r := playedRig(t)
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	time.Sleep(30 * time.Second)
	r.count("memory/idle", f.Usage().Resident)
	r.count("memory/idle/private", f.Usage().Private)
}

func TestTenThousandPods(t *testing.T) {
	r := playedRig(t, pods{})
	// It would only make filling the clusters take longer.
	r.host.StopScheduler(t)
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	w := r.through(f, pods{})
	w.warmUp(f)
	w.script = runs
	var perPod []float64
	for range thousands {
		before := f.Usage().CPU
		w.burst(1000)
		perPod = append(perPod, millis(f.Usage().CPU-before)/1000)
	}
	t.Logf("ms of CPU per pod, by thousand: %.2f", perPod)
	r.ratio("cpu", perPod[thousands-1], perPod[0])
	r.profile(f, "full", "heap?gc=1")
	r.atRest()

	t.Logf("at rest: %+v", f.Usage())
	peak := f.Usage().Peak
	alone := w.restarts(f, func(ready, listing time.Duration, writes int) {
		r.ratio("restart/time", millis(ready), millis(listing))
		r.count("restart/writes", float64(writes))
	})
	r.count("memory/full", max(peak, slices.Max(alone)))

	// One process sees them arrive, and the next ones find them there.
	r.addUnrelated(r.host, w.namespace)
	r.addUnrelated(r.remote, w.namespace)
	r.ratio("memory/unrelated", max(f.Usage().Peak, median(w.restarts(f, func(time.Duration, time.Duration, int) {}))), median(alone))
}

// warmUp keeps the cost of a first use out of the first thousand. It also leaves a RayJob and a pod with a Secret in
// the namespace, for which farnode watches the remote's other pods, and Secrets.
func (w *route) warmUp(f *sandbox.Farnode) {
	w.burst(200)
	w.must(w.host.core.CoreV1().Pods(w.namespace).DeleteCollection(w.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	w.awaitNoCopies()
	w.serial.Store(0)

	meta := metav1.ObjectMeta{Namespace: w.namespace, Name: "other"}
	_, err := w.host.core.CoreV1().Secrets(w.namespace).Create(w.ctx, &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{})
	w.must(err)
	pod, job := &corev1.Pod{ObjectMeta: meta, Spec: task(f.NodeName)}, rayJobs{}.build(f.NodeName)
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: meta.Name}}},
	}
	job.SetNamespace(meta.Namespace)
	job.SetName(meta.Name)
	for k, o := range map[kind]object{pods{}: pod, rayJobs{}: job} {
		_, err := k.create(w.ctx, w.host, o)
		w.must(err)
		sandbox.Eventually(w, func() error {
			_, err := w.remote.dynamic.Resource(k.resource()).Namespace(w.namespace).Get(w.ctx, meta.Name, metav1.GetOptions{})
			return err
		})
	}
}

// requests returns what farnode asked of either cluster between two times.
func (r *rig) requests(from, to time.Time, match func(sandbox.AuditEvent) bool) (found []sandbox.AuditEvent) {
	for _, s := range []*side{r.host, r.remote} {
		found = append(found, s.Audit(r, func(e sandbox.AuditEvent) bool {
			return isFarnode(e.User) && e.Time.After(from) && e.Time.Before(to) && match(e)
		})...)
	}
	for _, e := range found[:min(len(found), 12)] {
		r.Log(e)
	}
	return found
}

func isWorkloadWrite(e sandbox.AuditEvent) bool {
	workload := e.Object.Resource == "pods" || e.Object.Resource == "rayjobs"
	return e.IsWrite() && workload
}

func (r *rig) atRest() {
	time.Sleep(2 * time.Second)
	from := time.Now()
	time.Sleep(30 * time.Second)
	r.count("rest", float64(len(r.requests(from, time.Now(), func(e sandbox.AuditEvent) bool {
		// The heartbeats are the node's status, and the probe of the remote.
		nodeStatus := e.Object.Resource == "nodes" && e.Object.Name != ""
		probe := e.Verb == "list" && e.Object.Name == "farnode-probe"
		heartbeat := nodeStatus || probe || e.Object.Resource == "leases"
		openWatch := e.Verb == "watch" && e.Code < 300
		return !heartbeat && !openWatch
	}))))
}

// restarts returns the peak memory of three processes in turn. farnode counts as ready when it says so and the host shows
// a change that was made while it was down. The pod is the last by name, so it comes at the end of both lists.
func (w *route) restarts(f *sandbox.Farnode, each func(ready, listing time.Duration, writes int)) (peaks []float64) {
	const changed = thousands*1000 - 1
	for range 3 {
		listing := w.listing(f)
		f.Stop()
		shown := w.change(changed)
		began := time.Now()
		f.Restart()
		w.profile(f, "restart", "profile?seconds=3")
		shown()
		for fetch(io.Discard, f, "/readyz") != nil && w.ctx.Err() == nil && f.Running() {
			time.Sleep(5 * time.Millisecond)
		}
		ready := time.Since(began)
		w.must(context.Cause(w.ctx))
		time.Sleep(settling)
		peaks = append(peaks, f.Usage().Peak)
		w.Logf("since the restart: %+v", f.Usage())
		each(ready, listing, len(w.requests(began, time.Now(), func(e sandbox.AuditEvent) bool {
			return isWorkloadWrite(e) && e.Object.Name != w.name(changed)
		})))
	}
	return peaks
}

// listing is how long a client takes to list the node's pods and then their copies, each in one request.
func (w *route) listing(f *sandbox.Farnode) time.Duration {
	began := time.Now()
	for s, options := range map[*side]metav1.ListOptions{
		w.host: {FieldSelector: "spec.nodeName=" + f.NodeName}, w.remote: {LabelSelector: scriptLabel},
	} {
		list, err := s.core.CoreV1().Pods(metav1.NamespaceAll).List(w.ctx, options)
		w.must(err)
		if len(list.Items) < thousands*1000 {
			w.Fatalf("%s has %d of the pods", s.Name, len(list.Items))
		}
	}
	return time.Since(began)
}

// addUnrelated uses the namespace of farnode's own work, where they are hardest to ignore.
func (r *rig) addUnrelated(s *side, namespace string) {
	inParallel(unrelatedEach, func(i int) {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("unrelated-", i)}
		pod := &corev1.Pod{ObjectMeta: meta, Spec: task("")}
		if i%2 == 0 {
			// The others are on no node, so the binder's watch gets them.
			pod.Spec.NodeName = playedNode
		}
		_, err := pods{}.create(r.ctx, s, pod)
		r.expect(err)
		secret := &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"key": strings.Repeat("x", 1024)}}
		_, err = s.core.CoreV1().Secrets(namespace).Create(r.ctx, secret, metav1.CreateOptions{})
		r.expect(err)
	})
	r.must(context.Cause(r.ctx))
}
