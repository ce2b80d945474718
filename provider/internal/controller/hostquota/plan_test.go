package hostquota

import (
	"strings"
	"testing"
	"time"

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
			a.isStopped, early.isStopped = true, true
			w.expect("a:0 large:4 early:0 late:0!")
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
