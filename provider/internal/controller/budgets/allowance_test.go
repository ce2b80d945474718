package budgets

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

var host, east, west = site{}, site{"east", "ml"}, site{"west", "ml"}

func TestMinAvailable(t *testing.T) {
	type pods = map[site]int32
	for name, c := range map[string]struct {
		census        census
		turn          int64
		counted, want int32
	}{
		"all here":                          {census{desired: 2, healthy: pods{east: 3}}, 0, 3, 2},
		"not met":                           {census{desired: 3, healthy: pods{east: 1}}, 0, 1, 3},
		"none healthy yet":                  {census{desired: 3, healthy: pods{host: 1}}, 0, 0, 2},
		"some on the host":                  {census{desired: 3, healthy: pods{east: 2, host: 2}}, 0, 2, 1},
		"enough on the host":                {census{desired: 1, healthy: pods{east: 2, host: 2}}, 0, 2, 0},
		"the host drains":                   {census{desired: 3, healthy: pods{east: 2, host: 2}, draining: 1}, 0, 2, 2},
		"an eviction that the host missed":  {census{desired: 2, healthy: pods{east: 3}}, 0, 2, 2},
		"a pod that is healthy only here":   {census{desired: 2, healthy: pods{east: 2}}, 0, 3, 3},
		"divided":                           {census{desired: 2, healthy: pods{east: 2, west: 2}}, 1, 2, 1},
		"its turn":                          {census{desired: 3, healthy: pods{east: 2, west: 2}}, 0, 2, 1},
		"another's turn":                    {census{desired: 3, healthy: pods{east: 2, west: 2}}, 1, 2, 2},
		"what another has no pods to spend": {census{desired: 2, healthy: pods{east: 5, west: 1}}, 0, 5, 2},
	} {
		if got := c.census.minAvailable(east, c.turn, c.counted); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

// eachCensus visits random ones with up to five twins.
func eachCensus(visit func(census, *rand.Rand)) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		c := census{desired: random.Int32N(14), healthy: map[site]int32{host: random.Int32N(4)}}
		for i := range random.IntN(6) {
			c.healthy[site{strconv.Itoa(i), "ml"}] = random.Int32N(5)
		}
		maps.DeleteFunc(c.healthy, func(_ site, count int32) bool { return count == 0 })
		visit(c, random)
	}
}

// allows is what Kubernetes makes of a twin.
func allows(c census, at site, turn int64, counted int32) int32 {
	return max(0, counted-c.minAvailable(at, turn, counted))
}

func TestTheTwinsTogetherAllowExactlyWhatTheBudgetDoes(t *testing.T) {
	eachCensus(func(c census, random *rand.Rand) {
		turn := random.Int64N(100)
		var allowed, forwarded int32
		for _, at := range c.twinSites() {
			allowed += allows(c, at, turn, c.healthy[at])
			forwarded += c.healthy[at]
		}
		if want := min(forwarded, max(0, forwarded+c.healthy[host]-c.desired)); allowed != want {
			t.Fatalf("%+v allows %d in turn %d, want %d", c, allowed, turn, want)
		}
	})
}

// Each node leaves its own cordon out, and each remote may have lost or gained pods that the host does not show.
func TestTwinsThatSeeDifferentDrainsAndPodsNeverSpendMore(t *testing.T) {
	eachCensus(func(c census, random *rand.Rand) {
		turn := random.Int64N(100)
		var spent int32
		for _, at := range c.twinSites() {
			seen, counted := c, random.Int32N(c.healthy[at]+3)
			seen.draining = random.Int32N(3)
			if allowed := allows(seen, at, turn, counted); allowed > 0 {
				spent += allowed + max(0, c.healthy[at]-counted)
			}
		}
		if spent > max(0, c.allowance()) {
			t.Fatalf("%+v spends %d in turn %d", c, spent, turn)
		}
	})
}

func TestEveryTwinGetsAShareInOneRoundAndTurnsAreTakenOnlyIfTheyMust(t *testing.T) {
	eachCensus(func(c census, random *rand.Rand) {
		start, sites := random.Int64N(100), c.twinSites()
		for _, at := range sites {
			least, most := c.healthy[at], int32(0)
			for turn := range int64(len(sites)) {
				share := c.share(at, start+turn)
				least, most = min(least, share), max(most, share)
			}
			starves := c.allowance() > 0 && most == 0
			if starves || (least != most) != c.takesTurns() {
				t.Fatalf("%+v gives %v from %d to %d", c, at, least, most)
			}
		}
	})
}

func TestATurnEndsWhenItSays(t *testing.T) {
	now := time.UnixMilli(1_800_000_012_345)
	turn, left := turnAt(now, "uid")
	last, _ := turnAt(now.Add(left-time.Millisecond), "uid")
	next, length := turnAt(now.Add(left), "uid")
	if last != turn || next != turn+1 || length != turnLength {
		t.Errorf("turn %d has %v left; then come %d and %d, for %v", turn, left, last, next, length)
	}
}
