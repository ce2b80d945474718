package pool

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/farnode/farnode/provider/internal/marks"
)

// rank is how good a member is for one workload. Room comes before all of it.
type rank struct {
	member string
	// handedBack is the epoch in which the member last handed the workload back, or zero.
	handedBack int
	// sure says that it is known to have the labels and devices that the workload asks for.
	sure                 bool
	affinity, preference int
	// share is the part that is free of the scarcest resource that the workload needs.
	share float64
	// lot spreads equal workloads over equal members.
	lot string
}

// rankOf must be given the member as it is published, so that all members agree.
func (p Pool) rankOf(m Member, w Workload) rank {
	needs := m.needs(w)
	r := rank{
		member: m.Name, handedBack: w.Declines[m.Name].Epoch, sure: p.selects(m, w.Specs).match == matched && m.knowsDevices(w, needs),
		affinity: p.affinity(m, w.Specs), preference: m.Preference, share: 1, lot: marks.Digest(8, string(w.UID), m.Name),
	}
	for _, n := range needs {
		r.share = min(r.share, float64(n.Free)/float64(max(n.Total, 1)))
	}
	return r
}

// criteria are in the order in which they count. Each says why its winner won.
var criteria = []struct {
	compare func(a, b rank) int
	because string
}{
	{func(a, b rank) int { return cmp.Compare(a.handedBack, b.handedBack) }, "%s has handed it back"},
	{func(a, b rank) int { return compareBools(b.sure, a.sure) }, "%s may lack a label or a device that it asks for"},
	{func(a, b rank) int { return cmp.Compare(b.affinity, a.affinity) }, "it meets the preferred affinity better than %s"},
	{func(a, b rank) int { return cmp.Compare(b.preference, a.preference) }, "it has a higher preference than %s"},
	{func(a, b rank) int { return cmp.Compare(b.share, a.share) }, "it has a larger share free than %s"},
	{func(a, b rank) int { return cmp.Or(cmp.Compare(a.lot, b.lot), cmp.Compare(a.member, b.member)) }, "it won the draw against %s"},
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

// compareRanks puts the better first.
func compareRanks(a, b rank) int {
	for _, criterion := range criteria {
		if order := criterion.compare(a, b); order != 0 {
			return order
		}
	}
	return 0
}

// best returns the first of the ranks of those members that have room, and says why it is that.
func best(ranks []rank) (member, because string) {
	slices.SortFunc(ranks, compareRanks)
	if len(ranks) == 1 {
		return ranks[0].member, "no other member that could run it has room"
	}
	for _, criterion := range criteria {
		if criterion.compare(ranks[0], ranks[1]) != 0 {
			return ranks[0].member, fmt.Sprintf(criterion.because, ranks[1].member)
		}
	}
	return ranks[0].member, ""
}
