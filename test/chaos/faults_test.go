package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

type fault struct {
	name string
	// weight is how often it comes in one round of its schedule.
	weight int
	// strike returns when the fault is mended. It is false if there was nothing to strike.
	strike func(*rand.Rand) bool
}

// A schedule injects its faults one at a time, in shuffled rounds. Faults of different schedules overlap.
type schedule struct {
	name          string
	faultInterval time.Duration
	faults        []fault
}

func (s *installation) schedules() []schedule {
	all := []schedule{
		{"link", s.faultInterval, s.linkFaults(s.toRemote)},
		{"link", s.faultInterval, s.linkFaults(s.toHost)},
		{"process", s.faultInterval * 6 / 5, s.oneAtATime(s.processFaults())},
		{"config", s.faultInterval * 3, s.configFaults()},
		{"object", s.faultInterval / 5, s.patiently(s.objectFaults())},
	}
	if s.network {
		all = append(all, schedule{"network", s.faultInterval, s.networkFaults(false)})
	}
	if s.second != nil {
		all = append(all, s.poolSchedules()...)
	}
	return all
}

func (s *installation) inject(ctx context.Context, l schedule, random *rand.Rand) {
	var round []fault
	for _, f := range l.faults {
		if s.faults.MatchString(f.name) {
			round = append(round, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	for len(round) > 0 {
		random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		for _, f := range round {
			if !pause(ctx, between(random, l.faultInterval/2, l.faultInterval*3/2)) {
				return
			}
			// What a fault draws depends on what it finds, which must not change the faults that follow.
			if began := time.Now(); f.strike(rand.New(rand.NewPCG(random.Uint64(), 0))) {
				s.injected.add(entry{s.host.Name, l.name, f.name, began, time.Now()})
			}
		}
	}
}

// faultLog holds the faults that struck.
type faultLog struct {
	mu      sync.Mutex
	entries []entry
}

type entry struct {
	host, schedule, fault string
	from, to              time.Time
}

func (d *faultLog) add(e entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, e)
}

// timeWithoutOutage returns how much of a period no fault held one of a host's links or processes.
func (d *faultLog) timeWithoutOutage(host string, from, to time.Time) (total time.Duration) {
	const tick = 100 * time.Millisecond
	for at := from; at.Before(to); at = at.Add(tick) {
		isOutage := func(e entry) bool {
			holds := e.schedule == "link" || e.schedule == "process"
			return holds && e.host == host && at.After(e.from) && at.Before(e.to)
		}
		if !slices.ContainsFunc(d.entries, isOutage) {
			total += tick
		}
	}
	return total
}

func (d *faultLog) tally() string {
	count := func(key func(entry) string) string {
		counts := map[string]int{}
		for _, e := range d.entries {
			counts[key(e)]++
		}
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprint(name, " ", counts[name]))
		}
		return strings.Join(parts, ", ")
	}
	bySchedule := count(func(e entry) string { return e.schedule })
	byFault := count(func(e entry) string { return e.fault })
	return fmt.Sprintf("%d faults (%s): %s", len(d.entries), bySchedule, byFault)
}

func (e entry) String() string {
	return fmt.Sprintf("%s FAULT  %s of %s, for %.1f s", e.from.Format("15:04:05.000"), e.fault, e.host, e.to.Sub(e.from).Seconds())
}
