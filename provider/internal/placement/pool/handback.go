package pool

import (
	"slices"
	"time"

	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// maxHandBacks is how often one member hands a workload back because it does not start there. After that it keeps it.
	maxHandBacks = 4
	// retryFactor lengthens the wait for a member each time that it has failed to start the workload.
	retryFactor = 10
)

// Alternative returns the member that should try a workload which has not started on self for some time, or "".
//
// That is one which could run it and has room. One that has tried it counts again as soon as it has more room than it
// had then, and otherwise after ever longer waits, since others may have freed room that no member sees.
func (p Pool) Alternative(self Member, w Workload, waited time.Duration) string {
	if waited < self.HandBackAfter.Duration || w.Declines[self.Name].Tries >= maxHandBacks {
		return ""
	}
	var ranks []rank
	for _, m := range p.Members {
		if m.Name == self.Name || !p.isOpenTo(m, w) {
			continue
		}
		if last := w.Declines[m.Name]; hasGrown(m.needs(w), last) || waited >= retryDelay(self.HandBackAfter.Duration, last.Tries) {
			ranks = append(ranks, p.rankOf(m, w))
		}
	}
	if len(ranks) == 0 {
		return ""
	}
	return slices.MinFunc(ranks, compareRanks).member
}

// HasRoomFor reports whether any member could run a workload and has room for it, by what they publish.
func (p Pool) HasRoomFor(w Workload) bool {
	return slices.ContainsFunc(p.Members, func(m Member) bool { return p.isOpenTo(m, w) })
}

func (p Pool) isOpenTo(m Member, w Workload) bool {
	return p.Lack(m, w) == "" && (w.Suspended || !slices.ContainsFunc(m.needs(w), need.isShort))
}

func retryDelay(first time.Duration, tries int) time.Duration {
	for range min(tries, maxHandBacks) {
		first *= retryFactor
	}
	return first
}

func hasGrown(needs []need, last marks.Decline) bool {
	now := leastFree(needs)
	for name, then := range last.Free {
		if now[name] > then {
			return true
		}
	}
	return false
}

func leastFree(needs []need) Amounts {
	free := Amounts{}
	for _, n := range needs {
		if other, found := free[n.Resource]; !found || n.Free < other {
			free[n.Resource] = n.Free
		}
	}
	return free
}

// FreeWithout returns what a member would have free of a workload's resources if it did not hold that workload.
func (m Member) FreeWithout(w Workload) Amounts {
	free, demand := leastFree(m.needs(w)), m.Renames.Apply(w.Demand)
	for name := range free {
		free[name] += demand[name]
	}
	return free
}

// Promised returns the pool as it will be once a member has taken a workload.
func (p Pool) Promised(member string, w Workload) Pool {
	p.Members = slices.Clone(p.Members)
	for i, m := range p.Members {
		if m.Name == member {
			p.Members[i].Room = m.Room.clone()
			for _, n := range p.Members[i].needs(w) {
				n.Free -= n.amount
			}
		}
	}
	return p
}
