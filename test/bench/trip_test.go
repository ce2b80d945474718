//go:build bench

package bench

import "testing"

const tripsEach = 50

var bothKinds = []kind{pods{}, rayJobs{}}

// farnode starts last in every row, since it watches all of the host and would slow the others.
func TestRoundTrip(t *testing.T) {
	r := playedRig(t, bothKinds...)
	var peer float64
	r.withPeer(func(w *route) { peer = w.trips(5) })
	floor, limit := map[kind]float64{}, map[kind]float64{}
	for _, k := range bothKinds {
		floor[k], limit[k] = r.floor(k).trips(tripsEach), r.limit(k).trips(tripsEach)
	}
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	for _, k := range bothKinds {
		r.profile(f, "trip-"+k.String(), "profile?seconds=2")
		took := r.through(f, k).trips(tripsEach)
		r.ratio("trip/"+k.String()+"/limit", took, limit[k])
		r.ratio("trip/"+k.String()+"/floor", took, floor[k])
		if k == (rayJobs{}) && peer > 0 {
			r.ratio("trip/RayJob/peer", peer, took)
		}
	}
}
