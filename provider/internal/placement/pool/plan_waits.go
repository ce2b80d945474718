package pool

import (
	"cmp"
	"slices"

	"github.com/farnode/farnode/provider/internal/placement"
)

// This file is what a plan does for a workload that fits nowhere now.

// widenFactor times handBackAfter is how long room is kept on some members before it is on one more.
const widenFactor = 4

// mayStretchFor reports whether a workload may go beyond what the remote's nodes have, so that their autoscaler sees it.
// Only one does at a time, which leaves no two jobs with half their pods each.
func (o option) mayStretchFor(r Request) bool {
	short := o.shortOf(r)
	isFirm := func(n need) bool { return n.Origin != placement.FromNodes || n.Free < 0 || o.kept.Has(n.Limit) }
	isContested := func(n need) bool { return r.IsJob() && o.starting.Has(n.Resource) }
	if !r.canStretch() || slices.ContainsFunc(short, isFirm) {
		return false
	}
	if at := slices.IndexFunc(short, func(n need) bool { return n.Total == 0 }); at >= 0 {
		return !isContested(short[at])
	}
	return o.Machines.InCloud && r.Waited >= o.HandBackAfter.Duration && !slices.ContainsFunc(short, isContested)
}

// canStretch holds for a job that has only this node, and for a pool's pod. A pool's job could not be handed back if no node came,
// and any other pod either overflows or has a real node to wait for.
func (r Request) canStretch() bool { return r.IsJob() != r.Pooled }

// isKept reports whether something that the workload lacks there is kept for an earlier one.
func (o option) isKept() bool {
	return slices.ContainsFunc(o.needs, func(n need) bool { return n.isShort() && o.kept.Has(n.Limit) }) && o.couldRun()
}

// isHopeless reports whether a workload would not go even if the member had no other.
func (o option) isHopeless(r Request) bool {
	mayGrow := o.Machines.InCloud && r.canStretch()
	return slices.ContainsFunc(o.needs, func(n need) bool {
		grows := mayGrow && n.Origin == placement.FromNodes
		return n.amount > n.Usable && !grows
	})
}

// shortfall is the largest part of any need that is not free.
func (o option) shortfall() (part float64) {
	for _, n := range o.needs {
		part = max(part, float64(n.amount-n.Free)/float64(n.amount))
	}
	return part
}

// keepRoom keeps later work off the member that is closest to having room, which stays the closest as it empties.
// That one may run something that never ends, so in time the next closest follow.
func (p Planner) keepRoom(r Request, options []option) (kept bool) {
	options = slices.DeleteFunc(slices.Clone(options), func(o option) bool { return o.isKept() || o.isHopeless(r) || !o.couldRun() })
	slices.SortFunc(options, func(a, b option) int {
		return cmp.Or(cmp.Compare(a.shortfall(), b.shortfall()), cmp.Compare(b.Preference, a.Preference), cmp.Compare(a.Name, b.Name))
	})
	members := 1 + int(r.Kept/(widenFactor*p.Self.HandBackAfter.Duration))
	for _, o := range options[:min(members, len(options))] {
		o.keep()
	}
	return len(options) > 0
}

// keep has the first workload on a member keep all that it needs, and the others only what they lack, so that the rest is still used.
func (o option) keep() {
	isFirst := o.kept.Len() == 0
	for _, n := range o.needs {
		if isFirst || n.isShort() {
			n.Free -= n.amount
			o.kept.Insert(n.Limit)
		}
	}
}
