//go:build bench

package bench

import (
	"context"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/bench/room"
)

const poolRounds = 10

// roomyRig is a playedRig whose remote has a size, so that members have room to count and to publish.
func roomyRig(t *testing.T) *rig {
	r := playedRig(t, bothKinds...)
	r.fitOut(r.remote, room.Node{Name: playedNode, Model: "any", GPUs: 8})
	r.showNodes(r.remote, r.remoteAccount)
	return r
}

// The single node has clusters of its own, or the members would watch its work and slow it.
func TestPoolRoundTrip(t *testing.T) {
	single, pool := roomyRig(t), roomyRig(t)
	alone, member := single.startFarnode(single.remoteAccount.Kubeconfig), pool.startMember(pool.remoteAccount, "")
	pool.startMember(pool.remoteAccount, "")
	pool.startMember(pool.remoteAccount, "")
	for _, k := range bothKinds {
		direct, pooled := single.through(alone, k), pool.throughPool(k)
		direct.trips(tripsInARound)
		pooled.trips(tripsInARound)
		pool.profile(member, "pool-trip-"+k.String(), "profile?seconds=5")
		var ofDirect, ofPooled []float64
		for range poolRounds {
			ofDirect, ofPooled = append(ofDirect, direct.timeTrips(tripsInARound)...), append(ofPooled, pooled.timeTrips(tripsInARound)...)
		}
		pool.ratio("pool/trip/"+k.String(), median(ofPooled), median(ofDirect))
		t.Logf("the slowest took %.0f ms in the pool, and %.0f ms on the single node", slices.Max(ofPooled), slices.Max(ofDirect))
		if k == (pods{}) {
			pooled.requireLateBinding()
		}
	}
}

// requireLateBinding fails if the members took pods as they came, as they do under the admission policies of an older release.
func (w *route) requireLateBinding() {
	placed, err := w.host.core.CoreV1().Events(w.namespace).List(w.ctx, metav1.ListOptions{FieldSelector: "reason=Placed", Limit: 1})
	w.must(err)
	if len(placed.Items) == 0 {
		w.Fatal("the pool has placed no pod")
	}
}

func TestPoolWithADeadMember(t *testing.T) {
	r := roomyRig(t)
	first := r.startMember(r.remoteAccount, "preference: 2")
	r.startMember(r.remoteAccount, "preference: 1")
	r.startMember(r.remoteAccount, "")
	ofPods, ofJobs := r.throughPool(pods{}), r.throughPool(rayJobs{})
	ofJobs.trips(5)
	ofPods.trips(5)
	name, wait := ofPods.submit()
	wait()
	pod, err := r.host.core.CoreV1().Pods(ofPods.namespace).Get(r.ctx, name, metav1.GetOptions{})
	r.must(err)
	if pod.Spec.NodeName != first.NodeName {
		t.Fatalf("%s ranks first, and not %s", pod.Spec.NodeName, first.NodeName)
	}

	first.Kill()
	var waits []func() time.Duration
	for _, w := range []*route{ofPods, ofJobs} {
		_, wait := w.submit()
		waits = append(waits, wait)
	}
	slowest := max(waits[0](), waits[1]())
	r.must(context.Cause(r.ctx))
	r.count("pool/dead", slowest.Seconds())
}
