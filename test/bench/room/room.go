// Package room replays what the benchmark saw of a pool, and finds the longest that work waited beside free GPUs.
// It knows nothing of what farnode counts or plans: a GPU is free unless a pod that has not ended is on its node.
package room

import (
	"cmp"
	"slices"
	"time"
)

// Node is a machine of a member.
type Node struct {
	Name, Model string
	GPUs        int
}

// Member is one cluster of the pool.
type Member struct {
	Name  string
	Nodes []Node
}

// Workload is a pod, which has one replica, or a job.
type Workload struct {
	Name string
	// GPUs are for each replica.
	Replicas, GPUs int
	// Model is the only one that it runs on, if it is set.
	Model    string
	Priority int32
}

// Change is what an Event tells.
type Change int

// A workload waits from Submitted until Started. Each of its replicas Takes GPUs on a node, and Frees them.
const (
	Submitted Change = iota
	Started
	Takes
	Frees
)

// Event is one thing that was seen.
type Event struct {
	At       time.Duration
	Change   Change
	Workload Workload
	Node     string
}

// Wait is a time in all of which a workload waited, and one member had room for it.
type Wait struct {
	Workload, Member string
	From, For        time.Duration
}

// LongestWaits takes events in the order of their times. inAll counts all free GPUs as room. inTurn leaves out the time
// in which the member could be keeping them, for a workload that is ahead in line and does not fit there yet.
func LongestWaits(members []Member, events []Event) (inAll, inTurn Wait) {
	var all, turn stopwatch
	var line []Workload
	used := map[string]int{}
	for _, e := range events {
		switch e.Change {
		case Submitted:
			line = append(line, e.Workload)
			slices.SortStableFunc(line, func(a, b Workload) int { return cmp.Compare(b.Priority, a.Priority) })
		case Started:
			line = slices.DeleteFunc(line, func(w Workload) bool { return w.Name == e.Workload.Name })
		case Takes:
			used[e.Node] += e.Workload.GPUs
		case Frees:
			used[e.Node] -= e.Workload.GPUs
		}
		var fitting, unhindered []pair
		for _, m := range members {
			mayKeep := false
			for _, w := range line {
				if !m.fits(w, used) {
					mayKeep = mayKeep || m.fits(w, nil)
					continue
				}
				if fitting = append(fitting, pair{w.Name, m.Name}); !mayKeep {
					unhindered = append(unhindered, pair{w.Name, m.Name})
				}
			}
		}
		all.set(e.At, fitting)
		turn.set(e.At, unhindered)
	}
	return all.longest, turn.longest
}

// fits reports whether each replica would find a node.
func (m Member) fits(w Workload, used map[string]int) bool {
	places := 0
	for _, n := range m.Nodes {
		if w.Model == "" || w.Model == n.Model {
			places += max(0, n.GPUs-used[n.Name]) / w.GPUs
		}
	}
	return places >= w.Replicas
}

type pair struct{ workload, member string }

// stopwatch times how long each pair is set without a break.
type stopwatch struct {
	since   map[pair]time.Duration
	longest Wait
}

func (s *stopwatch) set(now time.Duration, pairs []pair) {
	for p, from := range s.since {
		if now-from > s.longest.For {
			s.longest = Wait{p.workload, p.member, from, now - from}
		}
	}
	next := make(map[pair]time.Duration, len(pairs))
	for _, p := range pairs {
		from, found := s.since[p]
		if !found {
			from = now
		}
		next[p] = from
	}
	s.since = next
}
