package binder

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/placement"
)

func TestEachPodIsCountedOnceUntilItGoes(t *testing.T) {
	available := roomFor(placement.Readings{Configured: cpu("4")}.Capacity(), true, 0)
	r := newReservations()
	reserve := func(uid types.UID, amount string, want bool) {
		t.Helper()
		if fits := r.reserve(uid, cpu(amount), available) == nil; fits != want {
			t.Errorf("pod %s fits: %t, want %t, with %v in use", uid, fits, want, r.used)
		}
	}
	reserve("a", "3", true)
	reserve("a", "3", true)
	r.set("a", cpu("3"))
	reserve("b", "2", false)
	reserve("c", "1", true)
	r.remove("a")
	r.remove("a")
	reserve("b", "3", true)
	reserve("d", "1m", false)
}
