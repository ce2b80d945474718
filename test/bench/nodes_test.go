//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTwentyNodes(t *testing.T) {
	r := playedRig(t, bothKinds...)
	f, alone := r.startFarnode(r.remoteAccount.Kubeconfig), map[kind]float64{}
	for _, k := range bothKinds {
		alone[k] = r.through(f, k).trips(tripsEach)
	}
	var others []*sandbox.Farnode
	for range 19 {
		others = append(others, r.startFarnode(r.remoteAccount.Kubeconfig))
	}
	other := others[0]
	time.Sleep(2 * time.Second)
	for _, k := range bothKinds {
		r.profile(other, "bystander-"+k.String(), "profile?seconds=2")
		own, bystander := f.Usage().CPU, other.Usage().CPU
		r.ratio("nodes/"+k.String(), r.through(f, k).trips(tripsEach), alone[k])
		t.Logf("CPU of the node in use: %s; of another: %s", f.Usage().CPU-own, other.Usage().CPU-bystander)
	}
	for _, other := range others {
		r.host.InstallPolicies(t, other.NodeName)
	}
	time.Sleep(5 * time.Second)
	for _, k := range bothKinds {
		r.ratio("nodes/"+k.String()+"/policies", r.through(f, k).trips(tripsEach), alone[k])
	}
}
