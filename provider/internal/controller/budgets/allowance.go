package budgets

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// turnLength is how long an allowance that is too small to divide stays with the same twins. A drain tries every 5 s.
const turnLength = 30 * time.Second

// A site is where one twin is: a virtual node, and a namespace of its remote. The zero site stands for the host's real nodes.
type site struct{ node, namespace string }

func compareSites(a, b site) int {
	return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.namespace, b.namespace))
}

// A census is what one twin knows of its budget's pods.
type census struct {
	// desired is how many must stay healthy, wherever they are.
	desired int32
	// healthy counts them by site, and has no entry of 0.
	healthy map[site]int32
	// draining is how many of those the host itself is about to evict. It needs no twin's consent, so it comes first.
	draining int32
}

// allowance is how many evictions the twins may let through together. It is negative while the budget is not met.
func (c census) allowance() int32 {
	left := -c.desired - c.draining
	for _, count := range c.healthy {
		left += count
	}
	return left
}

// twinSites are those that have a pod to lose, in the order in which they are dealt to.
func (c census) twinSites() []site {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(c.healthy), compareSites), func(s site) bool { return s == site{} })
}

// takesTurns reports whether some twin gets no share. A refused eviction leaves no trace by which farnode could tell
// which twin needs one, so the shares then go round.
func (c census) takesTurns() bool {
	allowance := c.allowance()
	return allowance > 0 && int(allowance) < len(c.twinSites())
}

// share deals the allowance out one eviction at a time, and returns what a site gets. None gets more than it has pods.
func (c census) share(of site, turn int64) (share int32) {
	sites := c.twinSites()
	if c.takesTurns() {
		first := turn % int64(len(sites))
		sites = slices.Concat(sites[first:], sites[:first])
	}
	left := c.allowance()
	for round := int32(0); round < c.healthy[of]; round++ {
		for _, s := range sites {
			if left <= 0 || c.healthy[s] <= round {
				continue
			}
			left--
			if s == of {
				share++
			}
		}
	}
	return share
}

// minAvailable is the number for a site's twin, which itself counts so many healthy pods.
// With no other twin it does not depend on the site's own pods, so it holds however late the host hears of those.
func (c census) minAvailable(of site, turn int64, counted int32) int32 {
	here := c.healthy[of]
	// A pod can be healthy on the remote alone, as behind a readiness gate or with no shadow. It must not pay for another's eviction.
	uncounted := max(0, counted-here)
	shortfall := max(0, -c.allowance())
	return here - c.share(of, turn) + shortfall + uncounted
}

// turnAt numbers a budget's turns, and says how long this one lasts yet. Each budget changes at its own moment, to spread the writes.
func turnAt(now time.Time, budget types.UID) (turn int64, left time.Duration) {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(budget)) // A hash does not fail.
	length, at := turnLength.Milliseconds(), now.UnixMilli()+int64(hash.Sum32())
	return at / length, time.Duration(length-at%length) * time.Millisecond
}
