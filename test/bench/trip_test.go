//go:build bench

package bench

import (
	"testing"
	"time"
)

// Short rounds have a change in the machine's speed fall on all routes alike. Each round is a sample of its own.
const tripRounds, tripsInARound = 8, 8

var bothKinds = []kind{pods{}, rayJobs{}}

// The baselines have clusters of their own, since farnode watches all of its host and would slow them.
func TestRoundTrip(t *testing.T) {
	bare, r := playedRig(t, bothKinds...), playedRig(t, bothKinds...)
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	var ofJobs []float64
	for _, k := range bothKinds {
		floor, limit, bridged := bare.floor(k), bare.limit(k), r.through(f, k)
		warmUp(floor, limit, bridged)
		r.profile(f, "trip-"+k.String(), "profile?seconds=10")
		for range tripRounds {
			ofFloor, took, ofLimit := floor.round(), bridged.round(), limit.round()
			r.ratio("trip/"+k.String()+"/floor", took, ofFloor)
			r.ratio("trip/"+k.String()+"/limit", took, ofLimit)
			if k == (rayJobs{}) {
				ofJobs = append(ofJobs, took)
				r.ratio("trip/RayJob/unpaused", bridged.unpausedRound(), floor.unpausedRound())
			}
		}
		if k == (rayJobs{}) {
			floor.logSteps(tripRounds * tripsInARound)
			bridged.logSteps(tripRounds * tripsInARound)
		}
	}
	bare.withPeer(func(w *route) { r.ratio("trip/RayJob/peer", w.trips(5), median(ofJobs)) })
}

// round returns the median of a few round trips.
func (w *route) round() float64 { return median(w.timeTrips(tripsInARound)) }

// unpausedRound starts each trip at the end of the one before. That is a rush, so farnode's chores follow the round.
func (w *route) unpausedRound() float64 {
	defer w.awaitNoFinalizer()
	var took []float64
	for range tripsInARound {
		took = append(took, w.trip())
	}
	return median(took)
}

// warmUp takes the cost of a first use out of the routes and their API servers.
func warmUp(routes ...*route) {
	for _, w := range routes {
		w.burst(40)
		w.awaitNoFinalizer()
	}
	time.Sleep(time.Second)
}
