package check

import (
	"fmt"
	"slices"
)

// Count is one of the things that must not happen.
type Count string

// The counts.
const (
	StartedTwice   Count = "started twice"
	WrongResult    Count = "results lost or wrong"
	Orphan         Count = "orphans"
	ForeignTouched Count = "foreign objects touched"
	Stuck          Count = "stuck"
)

// Counts lists those of workloads. NetworkCounts has the others.
var Counts = []Count{StartedTwice, WrongResult, Orphan, ForeignTouched, Stuck}

// Finding is one thing that adds to a count. For one of NetworkCounts, it has no Object.
type Finding struct {
	Count  Count
	Object *Object
	Why    string
}

func (f Finding) String() string {
	if f.Object == nil {
		return fmt.Sprintf("%s: %s", f.Count, f.Why)
	}
	return fmt.Sprintf("%s: %s %s (%s): %s", f.Count, f.Object.Kind, f.Object.Name, f.Object, f.Why)
}

// Report is the verdict on a run, and how much there was to judge.
type Report struct {
	Findings []Finding
	// Workloads counts host UIDs. Of those, Started had a copy that was free to run, Results showed
	// their copy's result, and Lost were rightly reported as lost.
	Workloads, Started, Results, Lost int
}

// Of returns the findings of one count.
func (r Report) Of(count Count) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Count != count })
}

func (r Report) String() string {
	text := fmt.Sprintf("%d workloads (%d started, %d results and %d losses verified)", r.Workloads, r.Started, r.Results, r.Lost)
	return text + r.Tally(Counts)
}

// Tally gives the number of findings of each count, each after a semicolon.
func (r Report) Tally(counts []Count) (text string) {
	for _, count := range counts {
		text += fmt.Sprintf("; %s: %d", count, len(r.Of(count)))
	}
	return text
}

// Run judges a run that has come to rest.
func Run(writes []Write, final State) Report {
	all := histories(writes, final)
	started := map[string][]*history{}
	for _, h := range all {
		if id := h.first().ID(); h.cluster == Remote && id != "" && slices.ContainsFunc(h.versions, (*Object).Free) {
			started[id] = append(started[id], h)
		}
	}
	r := Report{Findings: append(foreignTouched(all, writes), Leftovers(final)...)}
	for _, h := range all {
		if id := h.first().ID(); h.cluster != Remote && id != "" {
			r.judge(h, started[id])
		}
	}
	return r
}

func (r *Report) judge(host *history, started []*history) {
	r.Workloads++
	var copied *history
	if len(started) > 0 {
		copied = started[0]
		r.Started++
	}
	if len(started) > 1 {
		r.Findings = append(r.Findings, Finding{StartedTwice, host.first(), fmt.Sprintf("%d copies were free to run", len(started))})
		return
	}
	switch why, shown := wrongResult(host, copied), host.ended(); {
	case why != "":
		r.Findings = append(r.Findings, Finding{WrongResult, host.first(), why})
	case shown == nil || endedBySystem(host):
	case shown.End().Outcome == Lost:
		r.Lost++
	default:
		r.Results++
	}
}
