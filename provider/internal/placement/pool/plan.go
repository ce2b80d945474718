package pool

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/placement"
)

// Request is a workload that waits, and that the member which plans could run.
type Request struct {
	Workload
	// Pooled says that other members may take it. Otherwise it is for this one alone.
	Pooled bool
	// Overflows says that it is a pod which the remote's nodes need have no room for: their scheduler keeps it waiting.
	Overflows bool
	// Named says that it is a pod which no other node could take.
	Named bool
	// Waited is how long it has been in line.
	Waited time.Duration
	// PassedOver are members whose turn it was, and that did not take it.
	PassedOver sets.Set[string]
}

// Turn is what a plan says of one Request.
type Turn struct {
	// Member is who takes it now, if anybody, and Because says why that one.
	Member, Because string
	// Shortage is what the member which plans lacks, if nobody takes it.
	Shortage Shortage
}

// Planner is a member that works out a plan.
type Planner struct {
	Pool Pool
	// Self has the room of this moment, of which the Pool may show an older state.
	Self Member
	// JobIsStarting says that Self has just taken a job, whose pods may have yet to find their nodes.
	JobIsStarting bool
}

// Plan goes through the requests by priority and age, and gives each to the best member that has room.
//
// One that fits nowhere is passed by those behind it, but not for ever. Room is kept for it on one member as soon as
// work of a lower priority would pass it, or once it has waited for handBackAfter.
func (p Planner) Plan(requests []Request) map[types.UID]Turn {
	slices.SortFunc(requests, func(a, b Request) int { return Compare(a.Workload, b.Workload) })
	boards, turns := p.boards(), make(map[types.UID]Turn, len(requests))
	var passed [][]option
	for i, r := range requests {
		if i > 0 && r.Priority < requests[i-1].Priority {
			for _, options := range passed {
				keepRoom(options)
			}
			passed = nil
		}
		options := p.optionsFor(&requests[i], boards)
		turn, taken := p.give(r, options)
		switch {
		case taken:
		case r.Waited >= p.Self.HandBackAfter.Duration && !slices.ContainsFunc(options, option.isKept):
			keepRoom(options)
		default:
			passed = append(passed, options)
		}
		turns[r.UID] = turn
	}
	return turns
}

// board is a member while a plan hands out its room.
type board struct {
	Member
	// published is the member as all see it.
	published Member
	// kept are the limits of which some is kept for a workload that waits.
	kept sets.Set[*Limit]
	// tookJob says that a job's pods may have yet to find their nodes.
	tookJob bool
}

// boards starts with that of Self.
func (p Planner) boards() []*board {
	published, found := p.Pool.Member(p.Self.Name)
	if !found {
		published = p.Self
	}
	boards := []*board{{Member: p.Self, published: published, tookJob: p.JobIsStarting}}
	for _, m := range p.Pool.Members {
		if m.Name != p.Self.Name {
			boards = append(boards, &board{Member: m, published: m})
		}
	}
	for _, b := range boards {
		b.Room, b.kept = b.Room.clone(), sets.New[*Limit]()
	}
	return boards
}

// option is a member that might run a workload, with what that needs there.
type option struct {
	*board
	needs []need
	// couldRun is asked last. It costs the most, and for most of a long line no member has room anyway.
	couldRun func() bool
}

// optionsFor starts with that of Self.
func (p Planner) optionsFor(r *Request, boards []*board) []option {
	options, members := make([]option, 0, len(boards)), p.Pool
	for i, b := range boards {
		if i > 0 && (!r.Pooled || r.PassedOver.Has(b.Name)) {
			continue
		}
		o := option{board: b, couldRun: func() bool { return i == 0 || members.Lack(b.published, r.Workload) == "" }}
		if !r.Suspended {
			o.needs = b.needs(r.Workload)
		}
		options = append(options, o)
	}
	return options
}

// give takes the room for a workload on its best option, if any has room.
func (p Planner) give(r Request, options []option) (turn Turn, taken bool) {
	open := slices.DeleteFunc(slices.Clone(options), func(o option) bool { return len(o.shortOf(r)) > 0 || !o.couldRun() })
	stretches := len(open) == 0
	if stretches {
		open = slices.DeleteFunc(slices.Clone(options), func(o option) bool { return !o.mayStretchFor(r) || !o.couldRun() })
	}
	if len(open) == 0 {
		strongest := slices.MaxFunc(options[0].shortOf(r), func(a, b need) int { return cmp.Compare(a.Origin, b.Origin) })
		return Turn{Shortage: strongest.shortage()}, false
	}
	turn.Member = open[0].Name
	if r.Pooled {
		var ranks []rank
		for _, o := range open {
			ranks = append(ranks, p.Pool.rankOf(o.published, r.Workload))
		}
		turn.Member, turn.Because = best(ranks)
	}
	if stretches {
		turn.Because = "no member has room, and this one may grow"
	}
	chosen := open[slices.IndexFunc(open, func(o option) bool { return o.Name == turn.Member })]
	for _, n := range chosen.needs {
		n.Free -= n.amount
	}
	chosen.tookJob = chosen.tookJob || r.IsJob()
	return turn, true
}

// shortOf returns the needs that keep a workload off the member.
func (o option) shortOf(r Request) (short []need) {
	for _, n := range o.needs {
		switch {
		case r.Named && n.Origin == placement.FromQuota && n.amount > n.Total:
			// No wait would help, so it is sent on to fail in the remote's own words.
			return nil
		case r.Overflows && n.Origin == placement.FromNodes && !o.kept.Has(n.Limit):
		case n.isShort():
			short = append(short, n)
		}
	}
	return short
}

// mayStretchFor reports whether a workload may go beyond what the remote's nodes have, so that their autoscaler sees it.
// Only one does at a time, which leaves no two jobs with half their pods each.
// A pool's job never does, since it could not be handed back if no node came.
func (o option) mayStretchFor(r Request) bool {
	short := o.shortOf(r)
	isFirm := func(n need) bool { return n.Origin != placement.FromNodes || n.Free < 0 || o.kept.Has(n.Limit) }
	switch {
	case slices.ContainsFunc(short, isFirm), r.IsJob() && r.Pooled, !r.IsJob() && !r.Pooled:
		return false
	case r.IsJob() && o.tookJob:
		return false
	case slices.ContainsFunc(short, func(n need) bool { return n.Total == 0 }):
		return true
	default:
		return o.Machines.InCloud && r.Waited >= o.HandBackAfter.Duration
	}
}

// isKept reports whether something that the workload lacks there is kept for an earlier one.
func (o option) isKept() bool {
	return slices.ContainsFunc(o.needs, func(n need) bool { return n.isShort() && o.kept.Has(n.Limit) }) && o.couldRun()
}

// shortfall is the largest part of any need that is not free.
func (o option) shortfall() (part float64) {
	for _, n := range o.needs {
		part = max(part, float64(n.amount-n.Free)/float64(n.amount))
	}
	return part
}

// keepRoom keeps later work off the member that is closest to having room. It stays the closest as it empties.
// The first workload on a member keeps all that it needs, and the others only what they lack, so that the rest is still used.
func keepRoom(options []option) {
	options = slices.DeleteFunc(slices.Clone(options), func(o option) bool {
		return o.isKept() || slices.ContainsFunc(o.needs, func(n need) bool { return n.amount > n.Usable }) || !o.couldRun()
	})
	if len(options) == 0 {
		return
	}
	closest := slices.MinFunc(options, func(a, b option) int {
		return cmp.Or(cmp.Compare(a.shortfall(), b.shortfall()), cmp.Compare(b.Preference, a.Preference), cmp.Compare(a.Name, b.Name))
	})
	isFirst := closest.kept.Len() == 0
	for _, n := range closest.needs {
		if isFirst || n.isShort() {
			n.Free -= n.amount
			closest.kept.Insert(n.Limit)
		}
	}
}
