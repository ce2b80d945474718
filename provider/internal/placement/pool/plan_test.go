package pool

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

type planCase struct {
	// The first member plans.
	members  []Member
	requests []Request
	// want has the member of each request, or - for none.
	want string
}

func checkPlans(t *testing.T, cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		turns := Planner{Pool: poolOf(c.members...), Self: c.members[0]}.Plan(slices.Clone(c.requests))
		var got []string
		for _, r := range c.requests {
			got = append(got, cmp.Or(turns[r.UID].Member, "-"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhichMemberIsBest(t *testing.T) {
	one := func(edits ...func(*Request)) []Request { return []Request{pod("a", 1, edits...)} }
	knowsNothing := func(m *Member) { m.Room = nil }
	checkPlans(t, map[string]planCase{
		"room comes before preference": {[]Member{member("own", 0, 4, preferred), member("rented", 1, 8)}, one(), "rented"},
		"affinity comes before preference": {
			[]Member{member("own", 4, 4, preferred), member("rented", 1, 8, labelled("zone", "b"))}, one(preferring("zone In b")), "rented",
		},
		"preference comes before share": {[]Member{member("own", 1, 4, preferred), member("rented", 8, 8)}, one(), "own"},
		"the larger share wins":         {[]Member{member("large", 6, 16), member("small", 2, 4)}, one(), "small"},
		"an unknown label ranks last": {
			[]Member{member("own", 4, 4, preferred), member("rented", 1, 8, labelled("model", "h"))}, one(selecting("model", "h")), "rented",
		},
		"but it passes": {
			[]Member{member("own", 4, 4), member("rented", 0, 8, labelled("model", "h"))}, one(selecting("model", "h")), "own",
		},
		"so does an unknown device": {[]Member{member("own", 0, 0, preferred, knowsNothing), member("rented", 1, 8)}, one(), "rented"},
		"one that has handed it back ranks last": {
			[]Member{member("own", 4, 4, preferred), member("rented", 1, 8)}, one(declinedBy("own", marks.Decline{Tries: 1, Epoch: 1})), "rented",
		},
		"one that has refused it does not count": {
			[]Member{member("rented", 1, 8), member("own", 4, 4, preferred)}, one(declinedBy("own", marks.Decline{Why: "no"})), "rented",
		},
		"nor does one that has let its turn pass": {
			[]Member{member("rented", 1, 8), member("own", 4, 4, preferred)}, one(func(r *Request) { r.PassedOver = sets.New("own") }), "rented",
		},
		"a burst fills the own cluster, and overflows at once": {
			[]Member{member("rented", 2, 8), member("own", 2, 4, preferred)},
			[]Request{pod("a", 1), pod("b", 1), pod("c", 2), pod("d", 1)}, "own own rented -",
		},
		"a suspended job needs no room": {[]Member{member("own", 0, 4)}, one(asJob, func(r *Request) { r.Suspended = true }), "own"},
	})
}

func TestWhoGoesFirst(t *testing.T) {
	own := func(free int64) []Member { return []Member{member("own", free, 4)} }
	older := func(r *Request) { r.Created = epoch.Add(-1) }
	cpuOnly := func(r *Request) { r.Demand = Amounts{corev1.ResourceCPU: 1} }
	checkPlans(t, map[string]planCase{
		"the older":                                {own(1), []Request{pod("a", 1), pod("b", 1, older)}, "- own"},
		"the more urgent":                          {own(1), []Request{pod("a", 1, older), pod("b", 1, urgent)}, "- own"},
		"two jobs never get half each":             {own(4), []Request{pod("a", 3, asJob), pod("b", 3, asJob)}, "own -"},
		"a small one passes a large one":           {own(1), []Request{pod("a", 4), pod("b", 1)}, "- own"},
		"but not for ever":                         {own(1), []Request{pod("a", 4, overdue), pod("b", 1)}, "- -"},
		"and never one of a higher priority":       {own(1), []Request{pod("a", 4, urgent), pod("b", 1)}, "- -"},
		"what needs nothing that is kept passes":   {own(1), []Request{pod("a", 4, overdue), pod("b", 0, cpuOnly)}, "- own"},
		"nothing is kept for what could never fit": {own(1), []Request{pod("a", 5, overdue, alone), pod("b", 1)}, "- own"},
		"nor for what others' use of a quota keeps out": {
			[]Member{member("own", 1, 4, func(m *Member) { m.Room[""][0].Usable = 3 })}, []Request{pod("a", 4, overdue), pod("b", 1)}, "- own",
		},
		"room is kept on the closest member only": {
			[]Member{member("own", 3, 4, preferred), member("rented", 1, 8)},
			[]Request{pod("a", 4, overdue), pod("b", 4, overdue), pod("c", 1)}, "- - rented",
		},
		"and in time on the next, since the closest may never empty": {
			[]Member{member("own", 3, 4, preferred), member("rented", 1, 8)},
			[]Request{pod("a", 4, overdue, func(r *Request) { r.Kept = widenFactor * patience }), pod("b", 1)}, "- -",
		},
		"one namespace's quota holds no other": {
			[]Member{member("own", 0, 4, func(m *Member) { m.Room = Room{"team": m.Room[""]} })},
			[]Request{pod("a", 1, overdue), pod("b", 1, func(r *Request) { r.Namespace = "other" })}, "- own",
		},
	})
}

func TestWhatGoesBeyondTheRoomThatIsKnown(t *testing.T) {
	named := func(r *Request) { r.Pooled, r.Overflows = false, true }
	nodes := func(free, total int64, edits ...func(*Member)) []Member {
		return []Member{member("own", free, total, append(edits, from(placement.FromNodes))...)}
	}
	inCloud := func(m *Member) { m.Machines.InCloud = true }
	quota := []Member{member("own", 0, 4, from(placement.FromQuota))}
	checkPlans(t, map[string]planCase{
		"a pod for this node waits on the remote's nodes": {nodes(0, 4), []Request{pod("a", 1, named)}, "own"},
		"unless it would starve a job":                    {nodes(1, 4), []Request{pod("a", 4, asJob, alone, overdue), pod("b", 1, named)}, "- -"},
		"it waits here for a quota":                       {quota, []Request{pod("a", 1, named)}, "-"},
		"and for one that is too small, in nobody's way": {
			[]Member{member("own", 4, 4, from(placement.FromQuota))}, []Request{pod("a", 5, named, overdue), pod("b", 4, named)}, "- own",
		},
		"a job never goes beyond fixed nodes": {nodes(2, 4), []Request{pod("a", 3, asJob, alone, overdue)}, "-"},
		"one at a time wakes an autoscaler": {
			nodes(2, 4, inCloud), []Request{pod("a", 3, asJob, alone, overdue), pod("b", 3, asJob, alone, overdue)}, "own -",
		},
		"after a wait":                 {nodes(2, 4, inCloud), []Request{pod("a", 3, asJob, alone)}, "-"},
		"or at once from zero":         {nodes(0, 0), []Request{pod("a", 3, asJob, alone), pod("b", 3, asJob, alone)}, "own -"},
		"not while another job starts": {nodes(4, 4, inCloud), []Request{pod("a", 3, asJob, alone), pod("b", 3, asJob, alone, overdue)}, "own -"},
		"and none starts ahead of it for ever": {
			nodes(4, 4, inCloud), []Request{pod("a", 1, asJob, alone), pod("b", 9, asJob, alone, overdue), pod("c", 1, asJob, alone)}, "own - -",
		},
		"a pool's pod does too":            {nodes(0, 4, inCloud), []Request{pod("a", 1, overdue), pod("b", 1, overdue)}, "own -"},
		"a pool's job could not come back": {nodes(0, 4, inCloud), []Request{pod("a", 1, asJob, overdue)}, "-"},
	})
}

func TestAPlacementSaysWhy(t *testing.T) {
	for want, members := range map[string][]Member{
		"it has a higher preference than b":          {member("a", 1, 4, preferred), member("b", 4, 4)},
		"it has a larger share free than b":          {member("a", 4, 4), member("b", 1, 4)},
		"no other member that could run it has room": {member("a", 1, 4), member("b", 0, 4, preferred)},
	} {
		if got := (Planner{Pool: poolOf(members...), Self: members[0]}).Plan([]Request{pod("p", 1)})["p"].Because; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
