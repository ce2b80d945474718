package pool

import (
	"testing"
	"time"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestWhenAWorkloadIsBetterOffElsewhere(t *testing.T) {
	tried := declinedBy("west", marks.Decline{Tries: 1, Epoch: 1, Free: Amounts{gpu: 2}})
	for name, c := range map[string]struct {
		west    Member
		request Request
		waited  time.Duration
		want    string
	}{
		"another has room":           {member("west", 1, 4), pod("p", 1), patience, "west"},
		"it is too early":            {member("west", 1, 4), pod("p", 1), patience - 1, ""},
		"the other is full":          {member("west", 0, 4), pod("p", 1), time.Hour, ""},
		"or could not run it":        {member("west", 4, 4, labelled("model", "t4")), pod("p", 1, selecting("model", "h100")), time.Hour, ""},
		"or has just tried":          {member("west", 2, 4), pod("p", 1, tried), patience, ""},
		"it has more room than then": {member("west", 3, 4), pod("p", 1, tried), patience, "west"},
		"much time has passed":       {member("west", 2, 4), pod("p", 1, tried), retryFactor * patience, "west"},
	} {
		east := member("east", 0, 4)
		if got := poolOf(east, c.west).Alternative(east, c.request.Workload, c.waited); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAPodThatStartsNowhereComesToRest(t *testing.T) {
	p, r := poolOf(member("a", 4, 4), member("b", 4, 4), member("c", 4, 4)), pod("p", 1)
	holder := p.Members[0]
	for moves := 1; ; moves++ {
		next := p.Alternative(holder, r.Workload, 365*24*time.Hour)
		if next == "" {
			if moves <= len(p.Members) {
				t.Errorf("it rests after %d moves, before each member has tried", moves-1)
			}
			return
		}
		if moves > len(p.Members)*maxHandBacks {
			t.Fatal("it bounces for ever")
		}
		declinedBy(holder.Name, marks.Decline{Tries: r.Declines[holder.Name].Tries + 1, Epoch: moves})(&r)
		holder, _ = p.Member(next)
	}
}

func TestRoomThatIsPromisedDrawsNoSecondPod(t *testing.T) {
	p, w := poolOf(member("east", 0, 4), member("west", 1, 4)), pod("p", 1).Workload
	if p.Promised("west", w).HasRoomFor(w) || !p.HasRoomFor(w) {
		t.Error("the promise must take the room in the new pool, and only there")
	}
}
