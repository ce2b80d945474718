//go:build bench

package bench

import (
	"fmt"
	"path"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const burstSize = 1000

// TestBurstsInTurn has the floor and farnode take turns with short bursts of RayJobs, each on clusters of its own.
func TestBurstsInTurn(t *testing.T) {
	const rounds, size = 3, 300
	bare, r := playedRig(t, rayJobs{}), playedRig(t, rayJobs{})
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	floor, bridged := bare.floor(rayJobs{}), r.through(f, rayJobs{})
	warmUp(floor, bridged)
	r.profile(f, "bursts-in-turn", "profile?seconds=20")
	for range rounds {
		ofFloor := size / floor.burst(size).Seconds()
		began, before := time.Now(), r.cpuByProgram(f)
		r.ratio("burst/RayJob/turns", size/bridged.burst(size).Seconds(), ofFloor)
		logCPU := func(until string) {
			after := r.cpuByProgram(f)
			for name := range after {
				after[name] = (after[name] - before[name]) / size
			}
			t.Logf("CPU for each job until %s: %v", until, after)
		}
		logCPU("the last status")
		bridged.awaitNoFinalizer()
		r.ratio("burst/RayJob/turns/tidy", size/time.Since(began).Seconds(), ofFloor)
		logCPU("the last write")
	}
}

func (r *rig) cpuByProgram(f *sandbox.Farnode) map[string]time.Duration {
	used := map[string]time.Duration{"farnode": f.Usage().CPU}
	for name, s := range map[string]*side{"host": r.host, "remote": r.remote} {
		for _, program := range []string{"kube-apiserver", "etcd"} {
			used[name+" "+program] = s.Usage(r, program).CPU
		}
	}
	return used
}

// awaitNoFinalizer returns after farnode's last write for the workloads so far. It looks at the newest, which come last.
func (w *route) awaitNoFinalizer() {
	for serial := max(w.serial.Load()-2*submitters, 1); serial <= w.serial.Load(); serial++ {
		sandbox.Eventually(w, func() error {
			copied, err := w.remote.dynamic.Resource(w.kind.resource()).Namespace(w.namespace).Get(w.ctx, w.name(serial), metav1.GetOptions{})
			if err == nil && len(copied.GetFinalizers()) > 0 {
				return fmt.Errorf("%s still has %v", copied.GetName(), copied.GetFinalizers())
			}
			return err
		})
	}
}

func TestBurstOfPods(t *testing.T) { bursts(t, pods{}) }

func TestBurstOfRayJobs(t *testing.T) { bursts(t, rayJobs{}) }

// bursts gives each route clusters of its own, since what one burst leaves in the API servers slows the next.
func bursts(t *testing.T, k kind) {
	rate := func(name string, measure func(*rig) float64) (rate float64) {
		if !t.Run(name, func(t *testing.T) { rate = measure(playedRig(t, k)) }) {
			t.FailNow()
		}
		return rate
	}
	var peer float64
	floor := rate("floor", func(r *rig) float64 {
		floor := r.floor(k).rate(burstSize)
		if k == (rayJobs{}) {
			r.withPeer(func(w *route) { peer = w.rate(50) })
		}
		return floor
	})
	limit := rate("limit", func(r *rig) float64 { return r.limit(k).rate(burstSize) })
	near := rate("near", func(r *rig) float64 { return r.bridgedRate(k, "near", r.remoteAccount.Kubeconfig) })
	far := rate("far", func(r *rig) float64 {
		return r.bridgedRate(k, "far", r.remote.FromAfar(r, r.remoteAccount, 50*time.Millisecond))
	})
	r := &rig{T: t, ctx: t.Context()}
	for measure, rates := range map[string][2]float64{
		"limit": {near, limit}, "floor": {near, floor}, "far": {far, near}, "peer": {near, peer},
	} {
		// A route that was left out has no rate.
		if rates[0] > 0 && rates[1] > 0 {
			r.ratio("burst/"+k.String()+"/"+measure, rates[0], rates[1])
		}
	}
}

func (r *rig) bridgedRate(k kind, name, kubeconfig string) float64 {
	f := r.startFarnode(kubeconfig)
	w := r.through(f, k)
	w.trips(5)
	r.profile(f, name+"-"+k.String(), "profile?seconds=15")
	began, before := time.Now(), f.Usage().CPU
	rate := w.rate(burstSize)
	w.awaitNoFinalizer()
	requests := map[string]int{}
	for _, s := range []*side{r.host, r.remote} {
		for _, e := range s.Audit(r, func(e sandbox.AuditEvent) bool {
			return isFarnode(e.User) && e.Time.After(began) && e.Verb != "watch"
		}) {
			requests[fmt.Sprint(s.Name, " ", e.Verb, " ", path.Join(e.Object.Resource, e.Object.Subresource), " ", e.Code)]++
		}
	}
	scheduler := r.host.Audit(r, func(e sandbox.AuditEvent) bool { return e.User == "system:kube-scheduler" && e.Time.After(began) })
	r.Logf("%.1f a second. The host's scheduler wrote %d times. farnode took %s of CPU, and asked: %v",
		rate, len(scheduler), f.Usage().CPU-before, requests)
	return rate
}
