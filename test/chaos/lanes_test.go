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
	// cards is how often it comes in one round of its lane.
	cards int
	// strike returns when the fault is mended. It is false if there was nothing to strike.
	strike func(*rand.Rand) bool
}

// A lane deals its faults one at a time, in shuffled rounds. Faults of different lanes overlap.
type lane struct {
	name   string
	calm   time.Duration
	faults []fault
}

func (s *site) lanes() []lane {
	return []lane{
		{"link", s.calm, s.linkFaults(s.toRemote)},
		{"link", s.calm, s.linkFaults(s.toHost)},
		{"process", s.calm * 6 / 5, s.processFaults()},
		{"object", s.calm / 2, s.objectFaults()},
	}
}

func (s *site) afflict(storm context.Context, l lane, random *rand.Rand) {
	var deck []fault
	for _, f := range l.faults {
		if s.faults.MatchString(f.name) {
			deck = append(deck, slices.Repeat([]fault{f}, f.cards)...)
		}
	}
	for len(deck) > 0 {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, f := range deck {
			if !pause(storm, between(random, l.calm/2, l.calm*3/2)) {
				return
			}
			// What a fault draws depends on what it finds, which must not change the faults that follow.
			if began := time.Now(); f.strike(rand.New(rand.NewPCG(random.Uint64(), 0))) {
				s.diary.add(entry{s.host.Name, l.name, f.name, began, time.Now()})
			}
		}
	}
}

// diary holds the faults that struck.
type diary struct {
	mu      sync.Mutex
	entries []entry
}

type entry struct {
	host, lane, fault string
	from, to          time.Time
}

func (d *diary) add(e entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, e)
}

func (d *diary) tally() string {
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
	return fmt.Sprintf("%d faults (%s): %s", len(d.entries), count(func(e entry) string { return e.lane }), count(func(e entry) string { return e.fault }))
}

func (e entry) String() string {
	return fmt.Sprintf("%s FAULT  %s of %s, for %.1f s", e.from.Format("15:04:05.000"), e.fault, e.host, e.to.Sub(e.from).Seconds())
}
