package pool

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	// Waited is how long it has been in line, and Kept for how long of that room has been kept for it.
	Waited, Kept time.Duration
	// PassedOver are members whose turn it was, and that did not take it.
	PassedOver sets.Set[string]
}

// Turn is what a plan says of one Request.
type Turn struct {
	// Member is who takes it now, if anybody, and Because says why that one.
	Member, Because string
	// Shortage is what the member which plans lacks, if nobody takes it.
	Shortage Shortage
	// Keeps says that room is kept for it.
	Keeps bool
}

// Planner is a member that works out a plan.
type Planner struct {
	Pool Pool
	// Self has the room of this moment, of which the Pool may show an older state.
	Self Member
	// Starting are the resources of the jobs that Self has just taken, whose pods may have yet to find their nodes.
	Starting sets.Set[corev1.ResourceName]
}

// Plan goes through the requests by priority and age, and gives each to the best member that has room.
//
// One that fits nowhere is passed by those behind it, but not for ever. Room is kept for it as soon as
// work of a lower priority would pass it, or once it has waited for handBackAfter.
func (p Planner) Plan(requests []Request) map[types.UID]Turn {
	slices.SortFunc(requests, func(a, b Request) int { return Compare(a.Workload, b.Workload) })
	boards, turns := p.boards(), make(map[types.UID]Turn, len(requests))
	options := make([][]option, len(requests))
	keep := func(i int) {
		turn := turns[requests[i].UID]
		turn.Keeps = p.keepRoom(requests[i], options[i])
		turns[requests[i].UID] = turn
	}
	var passed []int
	for i, r := range requests {
		if i > 0 && r.Priority < requests[i-1].Priority {
			for _, earlier := range passed {
				keep(earlier)
			}
			passed = nil
		}
		options[i] = p.optionsFor(&requests[i], boards)
		turns[r.UID] = p.give(r, options[i])
		switch {
		case turns[r.UID].Member != "":
		case r.Waited >= p.Self.HandBackAfter.Duration && !slices.ContainsFunc(options[i], option.isKept):
			keep(i)
		default:
			passed = append(passed, i)
		}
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
	// starting are the resources of jobs whose pods may have yet to find their nodes.
	starting sets.Set[corev1.ResourceName]
}

// boards starts with that of Self.
func (p Planner) boards() []*board {
	published, found := p.Pool.Member(p.Self.Name)
	if !found {
		published = p.Self
	}
	boards := []*board{{Member: p.Self, published: published, starting: p.Starting}}
	for _, m := range p.Pool.Members {
		if m.Name != p.Self.Name {
			boards = append(boards, &board{Member: m, published: m})
		}
	}
	for _, b := range boards {
		b.Room, b.kept, b.starting = b.Room.clone(), sets.New[*Limit](), b.starting.Clone()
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
func (p Planner) give(r Request, options []option) (turn Turn) {
	open := slices.DeleteFunc(slices.Clone(options), func(o option) bool { return len(o.shortOf(r)) > 0 || !o.couldRun() })
	stretches := len(open) == 0
	if stretches {
		open = slices.DeleteFunc(slices.Clone(options), func(o option) bool { return !o.mayStretchFor(r) || !o.couldRun() })
	}
	if len(open) == 0 {
		strongest := slices.MaxFunc(options[0].shortOf(r), func(a, b need) int { return cmp.Compare(a.Origin, b.Origin) })
		return Turn{Shortage: strongest.shortage()}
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
		if n.Free -= n.amount; r.IsJob() {
			chosen.starting.Insert(n.Resource)
		}
	}
	return turn
}

// shortOf returns the needs that keep a workload off the member.
func (o option) shortOf(r Request) (short []need) {
	for _, n := range o.needs {
		leftToScheduler := r.Overflows && n.Origin == placement.FromNodes && !o.kept.Has(n.Limit)
		if n.isShort() && !leftToScheduler {
			short = append(short, n)
		}
	}
	return short
}
