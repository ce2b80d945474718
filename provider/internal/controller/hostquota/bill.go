package hostquota

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// demand is what a job's pods would take on the host, their number included.
type demand map[scope]pool.Amounts

func (r rules) demandOf(sets []translate.PodSet) demand {
	d := demand{}
	for _, set := range sets {
		if set.Count > 0 {
			spec := r.admitted(set.Spec)
			d.add(pool.ScopeOf(spec), pool.JobDemand([]translate.PodSet{{Count: set.Count, Spec: *spec}}))
		}
	}
	return d
}

func (d demand) add(s scope, amounts pool.Amounts) {
	if d[s] == nil {
		d[s] = pool.Amounts{}
	}
	d[s].Add(amounts, 1)
}

// raiseTo makes each amount at least the other's, and reports whether any was less.
func (d demand) raiseTo(other demand) (raised bool) {
	for s, amounts := range other {
		for name, amount := range amounts {
			if lack := amount - d[s][name]; lack > 0 {
				d.add(s, pool.Amounts{name: lack})
				raised = true
			}
		}
	}
	return raised
}

// group names quota pods that can stand in for each other.
type group struct {
	scope
	Seat bool `json:"seat,omitempty"`
}

// bill is what a job's quota pods are to ask for together. It holds a number of pods only where they are to be that many.
type bill map[group]pool.Amounts

// counting is how the number of a job's pods gets into the quotas.
type counting int

const (
	// notCounted is for pods whose number no quota limits.
	notCounted counting = iota
	// byShadows has each counted as its shadow, and as a seat until that comes.
	byShadows
	// byQuotaPods is for where a shadow is not counted as its pod would be. The charge is then spread over as many quota pods.
	byQuotaPods
)

func (r rules) countingOf(s scope) counting {
	isCounted, isLikeShadow := false, r.ranges.admitsShadows()
	for _, l := range r.limits {
		if l.resource == corev1.ResourcePods {
			isCounted = isCounted || s.IsIn(l.quota)
			isLikeShadow = isLikeShadow && s.IsIn(l.quota) == r.shadowScope().IsIn(l.quota)
		}
	}
	switch {
	case !isCounted:
		return notCounted
	case isLikeShadow:
		return byShadows
	default:
		return byQuotaPods
	}
}

// billOf returns the bill of a job that has so many shadows. It leaves out what no quota would count.
func (r rules) billOf(d demand, shadows int) bill {
	b, seats := bill{}, int64(0)
	for s, amounts := range d {
		amounts = maps.Clone(amounts)
		count := min(amounts[corev1.ResourcePods], maxParts)
		delete(amounts, corev1.ResourcePods)
		switch r.countingOf(s) {
		case byShadows:
			seats += count
		case byQuotaPods:
			amounts[corev1.ResourcePods] = count
		case notCounted:
		}
		if !r.usageOf(s, amounts).isZero() {
			b[group{scope: s}] = amounts
		}
	}
	if seats = r.seatsBeside(b, min(seats, maxParts)) - int64(shadows); seats > 0 {
		b[group{r.shadowScope(), true}] = pool.Amounts{corev1.ResourcePods: seats}
	}
	return b
}

// seatsBeside gives up seats where the other quota pods would keep a job out of a quota that has just enough pods for it.
func (r rules) seatsBeside(b bill, wanted int64) int64 {
	seats, taken := wanted, r.usageOfBill(b)
	for i, l := range r.limits {
		if l.resource == corev1.ResourcePods && r.shadowScope().IsIn(l.quota) && wanted <= l.hard {
			seats = min(seats, l.hard-taken[i])
		}
	}
	return seats
}

// podsFor returns how many quota pods it takes to ask for some amounts.
func (r rules) podsFor(amounts pool.Amounts) int64 {
	return max(amounts[corev1.ResourcePods], partsUnder(r.ranges.podMost, amounts))
}

// usageOfPods returns what so many quota pods count for, if they ask for some amounts together.
func (r rules) usageOfPods(s scope, amounts pool.Amounts, count int64) usage {
	counted := pool.Amounts{}
	maps.Copy(counted, amounts)
	counted[corev1.ResourcePods] = count
	return r.usageOf(s, counted)
}

func (r rules) usageOfBill(b bill) usage {
	u := r.noUsage()
	for g, amounts := range b {
		u.add(r.usageOfPods(g.scope, amounts, r.podsFor(amounts)), 1)
	}
	return u
}

// chargesOf divides a bill among quota pods, in an order that is the same on every member.
func (r rules) chargesOf(b bill) (charges []charge) {
	byWords := func(a, b group) int { return cmp.Compare(fmt.Sprint(a.Seat, a.scope), fmt.Sprint(b.Seat, b.scope)) }
	for _, g := range slices.SortedFunc(maps.Keys(b), byWords) {
		for _, part := range split(b[g], r.podsFor(b[g])) {
			charges = append(charges, charge{group: g, Amounts: part})
		}
	}
	return charges
}
