package hostquota

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

func TestTheLineOfANamespace(t *testing.T) {
	for name, test := range map[string]func(w *world){
		"a job is charged whole or not at all, and the next when it ends": func(w *world) {
			a := w.add("a", 3)
			w.add("b", 3)
			w.expect("a:3 b:0!")
			a.isStopped = true
			w.expect("a:0 b:3")
		},
		"the namespace's own pods count": func(w *world) {
			w.local = pool.Amounts{"cpu": 2000}
			w.add("a", 3)
			w.expect("a:0!")
		},
		"priority goes before age": func(w *world) {
			w.add("old", 3)
			w.add("urgent", 3).workload.Priority = 1
			w.expect("old:0! urgent:3")
		},
		"a smaller job passes only for a while": func(w *world) {
			a := w.add("a", 2)
			w.add("large", 4)
			early := w.add("early", 1)
			w.expect("a:2 large:0! early:1")
			w.now = w.now.Add(w.handBackAfter)
			w.add("late", 1)
			w.expect("a:2 large:0! early:1 late:0!")
			if !strings.Contains(w.waits["late"], `kept for Job "large"`) || !strings.Contains(w.waits["large"], "too little left") {
				w.Error(w.waits)
			}
			a.isStopped, early.isStopped = true, true
			w.expect("a:0 large:4 early:0 late:0!")
		},
		"no room is kept for one that the namespace's own pods keep out": func(w *world) {
			w.local = pool.Amounts{"cpu": 2000}
			w.add("large", 3)
			w.expect("large:0!")
			w.now = w.now.Add(w.handBackAfter)
			w.add("small", 1)
			w.expect("large:0! small:1")
		},
		"but it is while the quota still counts a job that has ended": func(w *world) {
			a := w.add("a", 2)
			w.add("large", 3)
			w.expect("a:2 large:0!")
			w.now = w.now.Add(w.handBackAfter)
			a.isStopped, a.pods, w.local = true, nil, pool.Amounts{"cpu": 2000}
			w.add("small", 1)
			w.expect("a:0 large:0! small:0!")
		},
		"one that is larger than the whole quota blocks nobody": func(w *world) {
			w.add("huge", 1<<40)
			w.expect("huge:0!")
			w.now = w.now.Add(time.Hour)
			w.add("small", 1)
			w.expect("huge:0! small:1")
			if !strings.Contains(w.waits["huge"], `more requests.cpu than the whole ResourceQuota "q0"`) {
				w.Error(w.waits)
			}
		},
		"another node's job keeps its turn, unless that node is gone": func(w *world) {
			other := w.add("other", 3)
			other.isAsked, other.isKept, other.saysItWaits = false, false, true
			w.add("own", 3)
			w.expect("other:0 own:0!")
			w.now = w.now.Add(abandonTime)
			w.expect("other:0! own:3")
		},
		"a job that no node has asked for is not in line": func(w *world) {
			local := w.add("local", 3)
			local.isAsked, local.isKept = false, false
			w.add("own", 3)
			w.expect("local:0 own:3")
		},
		"a later member leaves the write to the first for a while": func(w *world) {
			w.add("a", 1).delay = turnTime
			w.expect("a:0")
			w.now = w.now.Add(turnTime)
			w.othersWroteAt = w.now
			w.expect("a:0")
			w.now = w.now.Add(turnTime)
			w.expect("a:1")
		},
		"a job gives up half a charge": func(w *world) {
			a := w.add("a", 2)
			w.expect("a:2")
			a.sets, w.local = cpus(w.T, 4), pool.Amounts{"cpu": 1000}
			w.expect("a:0!")
		},
		"a job that the host has refused lets others go": func(w *world) {
			a := w.add("a", 3)
			a.refusal, a.retryAt = fault.Wait(fault.HostAdmission, "no"), w.now.Add(refusalRetry)
			w.add("b", 3)
			w.expect("a:0! b:3")
		},
	} {
		t.Run(name, func(t *testing.T) { test(newWorld(t, "hard: {requests.cpu: 4}")) })
	}
}

func TestAChargeFollowsAJobThatRuns(t *testing.T) {
	for name, test := range map[string]func(w *world, a *job){
		"a scale-up that does not fit waits, and keeps what it had": func(w *world, a *job) {
			w.local, a.sets, a.isAsked = pool.Amounts{"cpu": 1000}, cpus(w.T, 4), true
			w.expect("a:3!")
			a.pods = nil
			w.expect("a:3!")
			w.local = nil
			w.expect("a:4")
		},
		"a scale-down frees quota when its pods have gone, though the quota is full": func(w *world, a *job) {
			w.add("b", 2)
			a.sets = cpus(w.T, 2)
			w.expect("a:3 b:0!")
			w.setShadows(a, 2)
			w.expect("a:2 b:2")
		},
		"a suspend frees it when its pods have gone, and a resume takes its turn": func(w *world, a *job) {
			w.add("b", 2)
			a.isStopped = true
			w.expect("a:3 b:0!")
			w.setShadows(a, 0)
			w.expect("a:0 b:2")
			a.isStopped, a.isAsked = false, true
			w.expect("a:0! b:2")
		},
		"pods that outlive its end stay charged": func(w *world, a *job) {
			a.isStopped = true
			w.setShadows(a, 2)
			w.expect("a:3")
			w.now = w.now.Add(settleTime)
			w.expect("a:2")
		},
		"pods that it adds on the remote are charged": func(w *world, a *job) {
			w.setShadows(a, 4)
			w.expect("a:4")
		},
		"a charge that is deleted comes back before a more urgent job goes": func(w *world, a *job) {
			w.add("b", 2).workload.Priority = 1
			a.pods = nil
			w.expect("a:3 b:0!")
		},
		"so it is kept free for another node": func(w *world, a *job) {
			w.add("b", 2)
			a.pods, a.isKept = nil, false
			w.now = w.now.Add(time.Hour)
			w.expect("a:0 b:0!")
		},
		"one that is found running does not wait, and is charged when it fits": func(w *world, a *job) {
			a.pods, a.history, w.local = nil, &history{}, pool.Amounts{"cpu": 2000}
			w.add("b", 1)
			w.expect("a:0 b:0!")
			w.local = nil
			w.expect("a:3 b:1")
		},
		"a restart does not let in a resume that waits": func(w *world, a *job) {
			a.pods, a.shadows, a.history, w.local = nil, nil, &history{}, pool.Amounts{"cpu": 2000}
			w.expect("a:0")
			a.isAsked = true
			w.expect("a:0!")
		},
		"a restart keeps what runs charged while its scale-up waits": func(w *world, a *job) {
			a.pods, a.history, a.sets, a.isAsked, w.local = nil, &history{}, cpus(w.T, 4), true, pool.Amounts{"cpu": 1000}
			w.expect("a:3!")
		},
		"without a quota it goes": func(w *world, _ *job) {
			w.rules = rules{}
			w.expect("a:0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "hard: {requests.cpu: 4}")
			a := w.add("a", 3)
			w.expect("a:3")
			w.run(a)
			w.setShadows(a, 3)
			test(w, a)
		})
	}
}

func TestShadowsTakeTheirSeatsAndNoOtherJobDoes(t *testing.T) {
	w := newWorld(t, "hard: {pods: 2}")
	a := w.add("a", 2)
	w.add("b", 1)
	w.expect("a:0+2 b:0!")
	w.run(a)
	a.awaited = 2
	w.expect("a:0 b:0!")
	a.awaited, a.isKept = 0, false
	w.expect("a:0 b:0!")
	a.isKept = true
	w.setShadows(a, 1)
	w.expect("a:0+1 b:0!")
}

func TestGrowthTakesNoMorePodsOfAQuota(t *testing.T) {
	for name, c := range map[string]struct {
		quota   string
		largest int
	}{
		"with no pod to spare":          {"hard: {pods: 4, cpu: 99}", 3},
		"with no CPU to spare":          {"hard: {pods: 99, cpu: 3}", 3},
		"in many steps":                 {"hard: {pods: 51, cpu: 999}", 50},
		"up to every pod of that quota": {"hard: {pods: 4, cpu: 99}", 4},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.quota)
			a := w.add("a", 2)
			w.expect("a:2+2")
			w.run(a)
			w.setShadows(a, 2)
			w.expect("a:2")
			for size := 3; size <= c.largest; size++ {
				a.sets, a.isAsked = cpus(t, int64(size)), true
				w.settle()
				w.setShadows(a, size)
				if w.expect(fmt.Sprint("a:", size)); len(a.pods) != 1 {
					t.Fatalf("%d pods have %d quota pods", size, len(a.pods))
				}
			}
		})
	}
}

func TestTheOldChargeDoesNotComeBackWhileTheQuotaStillCountsIt(t *testing.T) {
	w := newWorld(t, "hard: {pods: 9, cpu: 4}")
	a := w.add("a", 2)
	w.run(a)
	w.setShadows(a, 2)
	w.expect("a:2")
	a.sets, a.isAsked = cpus(t, 3), true
	w.step()
	w.local = pool.Amounts{"cpu": 2000}
	w.expect("a:0!")
	w.local = nil
	w.expect("a:3+1")
}

func TestOnlyWhatWasAskedIsAnswered(t *testing.T) {
	for name, c := range map[string]struct {
		isAsked bool
		local   int64
		want    bool
	}{
		"a resume that is only assumed to run": {local: 2000},
		"one that is asked about, and waits":   {isAsked: true, local: 2000, want: true},
		"one that is asked about, and fits":    {isAsked: true, want: true},
	} {
		w := newWorld(t, "hard: {cpu: 4}")
		a := w.add("a", 3)
		w.run(a)
		a.isAsked, w.local = c.isAsked, pool.Amounts{"cpu": c.local}
		w.settle()
		if got := w.plan(w.jobs, w.noUsage())[0].hasAnswer(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOnlyTheOldFenceTurnsQuotasOff(t *testing.T) {
	for message, want := range map[string]bool{
		"farnode may create pods only on its own node":                true,
		"farnode may create only quota pods and pods of its own node": false,
		"farnode may not leave a quota pod without a scheduling gate": false,
	} {
		if got := isOldFence(apierrors.NewBadRequest("denied request: " + message)); got != want {
			t.Errorf("%s: got %v", message, got)
		}
	}
}
