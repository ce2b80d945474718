package waitlist

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

const (
	// turnTimeout is how long a member that takes nothing keeps a workload from the next in rank.
	turnTimeout = 2500 * time.Millisecond
	// shortLine is the length up to which a newcomer gets its answer at once, and not from the loop.
	shortLine = 32
	// tick is how often a plan is made for no other reason than that time has passed.
	tick = 100 * time.Millisecond
)

// Run plans until ctx ends.
func (w *Waitlist) Run(ctx context.Context) {
	go w.members.run(ctx)
	if len(w.options.Definitions) > 0 {
		w.classes.Start(ctx, metav1.NamespaceAll)
	}
	for {
		began := time.Now()
		w.mu.Lock()
		w.planLocked(began)
		isIdle := w.start.hasLine && len(w.waiting) == 0
		w.mu.Unlock()
		// A long line is planned less often, so that it takes a bounded part of a core.
		took := time.Since(began)
		time.Sleep(4 * took)
		timer := time.After(max(tick, 50*took))
		if isIdle {
			timer = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-w.poked:
		case <-timer:
		}
	}
}

// planLocked gives every waiter its answer, and sets room aside for those that may go.
func (w *Waitlist) planLocked(now time.Time) {
	if !w.hasCountedLocked(now) || len(w.waiting) == 0 {
		return
	}
	requests, namespaces := make([]pool.Request, 0, len(w.waiting)), sets.New[string]()
	for _, waiter := range w.waiting {
		w.passOverIfSilent(waiter, now)
		waiter.Waited, waiter.Kept = now.Sub(waiter.since), now.Sub(cmp.Or(waiter.keptAt, now))
		requests = append(requests, waiter.Request.Request)
		namespaces.Insert(waiter.Namespace)
	}
	self := w.selfLocked(slices.Collect(maps.Keys(namespaces)))
	if len(self.Room) > 0 && !w.start.hasLine {
		return
	}
	maps.DeleteFunc(w.lastJob, func(_ corev1.ResourceName, at time.Time) bool { return now.Sub(at) >= self.HandBackAfter.Duration })
	turns := pool.Planner{Pool: w.members.pool(), Self: self, Starting: sets.KeySet(w.lastJob)}.Plan(requests)
	// Plan has sorted the requests, so the first in line is woken first.
	for _, r := range requests {
		waiter, answer := w.waiting[r.UID], Answer{Turn: turns[r.UID], Go: turns[r.UID].Member == w.name}
		if answer.Keeps {
			waiter.keptAt = cmp.Or(waiter.keptAt, now)
		}
		// Nobody is woken for a change of these alone.
		if answer.Keeps = false; !answer.Go {
			answer.Because = ""
		}
		if answer == waiter.answer {
			continue
		}
		waiter.answer, waiter.answeredAt = answer, now
		if answer.Go {
			w.grantLocked(waiter, self.Renames, now)
		}
		waiter.Wake()
	}
}

func (w *Waitlist) grantLocked(waiter *waiter, renames pool.Renames, now time.Time) {
	delete(w.waiting, waiter.UID)
	var demand pool.Amounts
	if waiter.answer.takesRoom = !waiter.Suspended; waiter.answer.takesRoom {
		demand = renames.Apply(waiter.Demand)
	}
	w.ledger.grant(waiter.UID, waiter.Namespace, demand, waiter.answer)
	if waiter.IsJob() {
		for name := range demand {
			w.lastJob[name] = now
		}
	}
	w.publishSoon()
}

// passOverIfSilent leaves out of a workload's plans a member that does not take it. One that is busy taking others gets longer.
func (w *Waitlist) passOverIfSilent(waiter *waiter, now time.Time) {
	member := waiter.answer.Member
	if member == "" {
		return
	}
	waited, isBusy := now.Sub(waiter.answeredAt), now.Sub(w.lastClaim[member]) < turnTimeout
	if waited >= turnTimeout && (!isBusy || waited >= w.options.Config.HandBackAfter.Duration) {
		waiter.PassedOver = waiter.PassedOver.Clone().Insert(member)
	}
}
