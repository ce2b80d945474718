package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func randomPool(random *rand.Rand) Pool {
	var members []Member
	for i := range 1 + random.IntN(4) {
		total := 4 + random.Int64N(12)
		members = append(members, member(fmt.Sprint("m", i), random.Int64N(total+1), total, func(m *Member) { m.Preference = random.IntN(2) }))
	}
	return poolOf(members...)
}

// randomLine holds only what every member of a randomPool could run.
func randomLine(random *rand.Rand) (line []Request) {
	for i := range random.IntN(30) {
		line = append(line, pod(fmt.Sprint("w", i), 1+random.Int64N(4), func(r *Request) {
			r.Priority, r.Created = random.Int32N(3), epoch.Add(time.Duration(random.IntN(5))*time.Second)
			r.Waited = time.Duration(random.IntN(2)) * patience
		}))
	}
	return line
}

func TestAllMembersMakeOnePlanThatFitsAndKeepsTheOrder(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		p, line := randomPool(random), randomLine(random)
		plan := Planner{Pool: p, Self: p.Members[0]}.Plan(line)
		for _, self := range p.Members {
			shuffled := slices.Clone(line)
			random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			for uid, turn := range (Planner{Pool: p, Self: self}).Plan(shuffled) {
				if turn.Member != plan[uid].Member {
					t.Fatalf("seed %d: %s gives %s to %q, and the first member to %q", seed, self.Name, uid, turn.Member, plan[uid].Member)
				}
			}
		}
		free := map[string]int64{}
		for _, m := range p.Members {
			free[m.Name] = m.Room[""][0].Free
		}
		for i, r := range line {
			taker := plan[r.UID].Member
			if free[taker] -= r.Demand[gpu]; taker != "" && free[taker] < 0 {
				t.Fatalf("seed %d: %s is given more than it has", seed, taker)
			}
			isSmallerAndWaits := func(ahead Request) bool { return plan[ahead.UID].Member == "" && ahead.Demand[gpu] <= r.Demand[gpu] }
			if taker != "" && slices.ContainsFunc(line[:i], isSmallerAndWaits) {
				t.Fatalf("seed %d: %s passes one that is ahead of it, and no larger", seed, r.UID)
			}
		}
		hasRoom := func(m Member) bool { return len(line) > 0 && line[0].Demand[gpu] <= m.Room[""][0].Free }
		if slices.ContainsFunc(p.Members, hasRoom) && plan[line[0].UID].Member == "" {
			t.Fatalf("seed %d: the first in line waits while a member has room", seed)
		}
	}
}

// Small pods arrive faster than they end, so the pool is never idle by chance.
func TestAStreamOfSmallPodsCannotStarveALargeJob(t *testing.T) {
	const longestRun = 20
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		p := poolOf(member("a", 8, 8), member("b", 8, 8), member("c", 4, 4))
		ends, arrived := map[int][]*Limit{}, map[types.UID]int{}
		var line []Request
		for now, started := 0, false; !started; now++ {
			if now > 50+int(patience.Seconds())+2*longestRun {
				t.Fatalf("seed %d: the large job still waits", seed)
			}
			for _, limit := range ends[now] {
				limit.Free++
			}
			arrivals := []Request{pod(fmt.Sprint("small-", now), 1), pod(fmt.Sprint("tiny-", now), 1), pod(fmt.Sprint("wee-", now), 1)}
			if now == 20 {
				arrivals = append(arrivals, pod("large", 8, asJob))
			}
			for _, r := range arrivals {
				r.Created, arrived[r.UID] = epoch.Add(time.Duration(now)*time.Second), now
				line = append(line, r)
			}
			for i := range line {
				line[i].Waited = time.Duration(now-arrived[line[i].UID]) * time.Second
			}
			plan := Planner{Pool: p, Self: p.Members[0]}.Plan(line)
			line = slices.DeleteFunc(line, func(r Request) bool {
				taker, taken := p.Member(plan[r.UID].Member)
				if taken {
					limit, end := &taker.Room[""][0], now+1+random.IntN(longestRun)
					limit.Free -= r.Demand[gpu]
					ends[end] = append(ends[end], limit)
					started = started || r.IsJob()
				}
				return taken
			})
		}
	}
}
