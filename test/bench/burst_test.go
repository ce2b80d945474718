//go:build bench

package bench

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

const burstSize = 1000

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
