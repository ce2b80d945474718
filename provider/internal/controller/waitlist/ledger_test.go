package waitlist

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

func TestAJobTakesTheLargerOfItsDemandAndItsPods(t *testing.T) {
	l := newLedger()
	check := func(when string, taken, present int64) {
		t.Helper()
		for _, scope := range []string{"", "team"} {
			if got := l.usage[scope]; got.Taken["gpu"] != taken || got.Present["gpu"] != present {
				t.Errorf("%s: got %v, want %d taken and %d present", when, got, taken, present)
			}
		}
	}
	l.grant("job", "team", pool.Amounts{"gpu": 4}, Answer{Go: true})
	check("before its pods", 4, 0)
	l.setShadow("a", "team", shadow{"job", pool.Amounts{"gpu": 3}})
	check("with some", 4, 3)
	l.setShadow("b", "team", shadow{"job", pool.Amounts{"gpu": 3}})
	check("scaled up on the remote", 6, 6)
	l.setShadow("b", "team", shadow{})
	l.drop("job")
	check("ended, with a pod left", 3, 3)
	if _, granted := l.grantOf("job"); granted {
		t.Error("its turn outlives it")
	}
}

func TestNothingIsLeftInTheLedgerWhenAllHasGone(t *testing.T) {
	for seed := range uint64(100) {
		random, l := rand.New(rand.NewPCG(seed, 0)), newLedger()
		uid := func(kind string) types.UID { return types.UID(fmt.Sprint(kind, random.IntN(4))) }
		for range 100 {
			demand := pool.Amounts{"gpu": 1 + random.Int64N(4)}
			[]func(){
				func() { l.grant(uid("job"), "team", demand, Answer{}) },
				func() { l.hold(uid("job"), "team", demand, false) },
				func() { l.hold(uid("pod"), "team", demand, random.IntN(2) == 0) },
				func() { l.setShadow(uid("shadow"), "team", shadow{uid("job"), demand}) },
				func() { l.setShadow(uid("shadow"), "team", shadow{}) },
				func() { l.drop(uid("job")) },
				func() { l.drop(uid("pod")) },
			}[random.IntN(7)]()
		}
		for uid := range maps.Clone(l.accounts) {
			l.drop(uid)
		}
		for uid := range maps.Clone(l.shadows) {
			l.setShadow(uid, "team", shadow{})
		}
		if len(l.accounts)+len(l.shadows)+len(l.usage) > 0 {
			t.Fatalf("seed %d: %v, %v and %v are left", seed, l.accounts, l.shadows, l.usage)
		}
	}
}
