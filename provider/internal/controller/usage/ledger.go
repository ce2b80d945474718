package usage

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/metrics"
)

// hindsight is how far behind the watermark a pod that is seen late is still counted. So a pod is also remembered for so long after its end.
const hindsight = 5 * time.Minute

// ledger turns runs into resource seconds. A pod that runs on unchanged is only a part of a rate, and costs nothing to count.
type ledger struct {
	// until is the last watermark that this ledger has counted to.
	until time.Time
	// floor is the time before which it must count nothing: another process may have, or a pod that has been forgotten.
	floor time.Time
	// Each account is in one of these. The steady ones run, are counted to until, and make up rates.
	steady, changed map[types.UID]*account
	rates           map[metrics.UsageSeries]int64
}

type account struct {
	run
	// counted is up to when it has been counted, unless it is steady.
	counted time.Time
}

func newLedger() *ledger {
	return &ledger{steady: map[types.UID]*account{}, changed: map[types.UID]*account{}, rates: map[metrics.UsageSeries]int64{}}
}

// observe takes in a run. seen is the last moment at which a pod that the ledger has as running is known to have run.
func (l *ledger) observe(r run, seen time.Time) {
	a := l.unsettle(r.id)
	if a == nil {
		l.changed[r.id] = &account{run: r}
		return
	}
	switch {
	case !r.ended || r.endIsKnown:
	case a.ended:
		r.end = latest(r.end, a.end)
	default:
		r.end = latest(r.end, seen)
	}
	r.start = a.start
	a.run = r
}

// lose ends a run whose pod is no longer to be seen. It goes on if the pod is observed again.
func (l *ledger) lose(id types.UID, seen time.Time) {
	if a := l.unsettle(id); a != nil && !a.ended {
		a.ended, a.end = true, latest(a.end, seen)
	}
}

func (l *ledger) loseAll(seen time.Time) {
	for _, accounts := range []map[types.UID]*account{l.steady, l.changed} {
		for id := range accounts {
			l.lose(id, seen)
		}
	}
}

// unsettle returns an account, or nil, and has it counted on its own.
func (l *ledger) unsettle(id types.UID) *account {
	if a := l.steady[id]; a != nil {
		delete(l.steady, id)
		l.addRates(a, -1)
		a.counted, l.changed[id] = l.until, a
	}
	return l.changed[id]
}

func (l *ledger) addRates(a *account, factor int64) {
	for _, r := range a.requests {
		series := a.seriesOf(r)
		if l.rates[series] += factor * r.amount; l.rates[series] == 0 {
			delete(l.rates, series)
		}
	}
}

func (a *account) seriesOf(r request) metrics.UsageSeries {
	return metrics.UsageSeries{Namespace: a.namespace, Kind: a.kind, Resource: string(r.resource)}
}

// count returns what is to be added, now that the watermark has moved. to must be before neither from nor any earlier to.
func (l *ledger) count(from, to time.Time) map[metrics.UsageSeries]float64 {
	if isAnothers := !from.Equal(l.until); isAnothers {
		l.floor = latest(l.floor, from)
	}
	used := map[metrics.UsageSeries]float64{}
	add := func(series metrics.UsageSeries, amount int64, period time.Duration) {
		if amount > 0 && period > 0 {
			used[series] += inUnits(series, amount) * period.Seconds()
		}
	}
	for series, rate := range l.rates {
		add(series, rate, to.Sub(latest(l.until, l.floor)))
	}
	nextFloor := latest(l.floor, to.Add(-hindsight))
	for id, a := range l.changed {
		begin, end := latest(a.start, a.counted, l.floor), to
		if a.ended && a.end.Before(to) {
			end = a.end
		}
		if end.After(begin) {
			for _, r := range a.requests {
				add(a.seriesOf(r), r.amount, end.Sub(begin))
			}
			a.counted = end
		}
		switch {
		case !a.ended && !a.start.After(to):
			delete(l.changed, id)
			l.steady[id] = a
			l.addRates(a, 1)
		case a.ended && !latest(a.end, a.counted).After(nextFloor):
			delete(l.changed, id)
		}
	}
	l.until, l.floor = to, nextFloor
	return used
}

// inUnits returns cores, bytes or devices.
func inUnits(series metrics.UsageSeries, amount int64) float64 {
	if series.Resource == string(corev1.ResourceCPU) {
		return float64(amount) / 1000
	}
	return float64(amount)
}
