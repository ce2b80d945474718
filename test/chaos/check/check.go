package check

import (
	"fmt"
	"maps"
	"slices"
)

// Count is one of the things that must not happen.
type Count string

// The counts.
const (
	StartedTwice   Count = "started twice"
	WrongResult    Count = "results lost or wrong"
	WrongNode      Count = "bound to the wrong member"
	Overlap        Count = "run beside a predecessor"
	WrongGrace     Count = "given the wrong grace"
	Orphan         Count = "orphans"
	ForeignTouched Count = "foreign objects touched"
	Stuck          Count = "stuck"
)

// Counts lists those of workloads. NetworkCounts has the others.
var Counts = []Count{StartedTwice, WrongResult, WrongNode, Overlap, WrongGrace, Orphan, ForeignTouched, Stuck}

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
	// their copy's result, and Lost and Refused were rightly reported so. Replacements were seen to wait for a predecessor that ran.
	Workloads, Started, Results, Lost, Refused, Replacements int
	// Pooled counts the workloads that selected the pool, and Moved those of them that had a copy on more than one member.
	Pooled, Moved int
}

// Of returns the findings of one count.
func (r Report) Of(count Count) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Count != count })
}

func (r Report) String() string {
	text := fmt.Sprintf("%d workloads (%d started; %d results, %d losses, %d refusals and %d replacements verified; %d in the pool, of which %d moved)",
		r.Workloads, r.Started, r.Results, r.Lost, r.Refused, r.Replacements, r.Pooled, r.Moved)
	return text + r.Tally(Counts)
}

// Tally gives the number of findings of each count, each after a semicolon.
func (r Report) Tally(counts []Count) (text string) {
	for _, count := range counts {
		text += fmt.Sprintf("; %s: %d", count, len(r.Of(count)))
	}
	return text
}

// workload is one host UID, with its copies.
type workload struct {
	host *history
	// freed were ever free to run, and started are those of them that count as a start. Both are in the order of that event.
	freed, started []*history
	// collected says that the remote's garbage collector deleted a copy behind its gate, as it does when the anchor has gone.
	collected bool
}

// copied returns the copy whose fate the host must show, or nil.
func (w workload) copied() *history {
	switch {
	case len(w.freed) == 0:
		return nil
	case len(w.started) > 0 && w.host.first().Kind == "Pod":
		return w.started[0]
	default:
		return w.freed[len(w.freed)-1]
	}
}

// inOrderOf returns the histories that have a version which matches, in the order of the first such.
func inOrderOf(match func(*Object) bool, all []*history) []*history {
	matching := slices.DeleteFunc(slices.Clone(all), func(h *history) bool { return h.find(match) == nil })
	slices.SortFunc(matching, func(a, b *history) int { return byStorageOrder(a.find(match), b.find(match)) })
	return matching
}

// Run judges a run that has come to rest.
func Run(writes []Write, final State) Report {
	all := histories(writes, final)
	workloads := map[string]workload{}
	var workers []*history
	for _, h := range all {
		id := h.first().ID()
		w := workloads[id]
		switch {
		case h.cluster != Remote:
			w.host = h
		case h.first().Labels[RoleLabel] == Worker:
			workers = append(workers, h)
		case id != "":
			w.freed = inOrderOf((*Object).Free, append(w.freed, h))
			w.started = inOrderOf((*Object).hasStarted, w.freed)
		}
		w.collected = w.collected || h.has(collectsGatedCopy)
		workloads[id] = w
	}
	delete(workloads, "")
	r := Report{Findings: append(foreignTouched(all, writes), Leftovers(final)...)}
	for _, id := range slices.Sorted(maps.Keys(workloads)) {
		if w := workloads[id]; w.host != nil {
			r.judge(w, workloads[w.host.first().Labels[ReplacesLabel]], workers)
		}
	}
	return r
}

// judge is given the zero workload as the predecessor of one that replaces none.
func (r *Report) judge(w, predecessor workload, workers []*history) {
	r.count(w)
	if r.add(StartedTwice, w, startedTwice(w, workers)) {
		return
	}
	r.add(WrongNode, w, wrongNode(w))
	r.add(WrongGrace, w, wrongGrace(w))
	if mustWaitFor(predecessor) && w.copied() != nil && !r.add(Overlap, w, overlap(w, predecessor)) {
		r.Replacements++
	}
	switch wrong, shown := r.add(WrongResult, w, wrongResult(w)), w.host.ended(); {
	case wrong || shown == nil || endedBySystem(w.host):
	case shown.End().Outcome == Lost:
		r.Lost++
	case shown.End().Outcome == Refused:
		r.Refused++
	default:
		r.Results++
	}
}

func (r *Report) count(w workload) {
	r.Workloads++
	if len(w.started) > 0 {
		r.Started++
	}
	if w.host.first().Pooled() {
		r.Pooled++
	}
	if w.moved() {
		r.Moved++
	}
}

// add counts a workload unless why is empty.
func (r *Report) add(count Count, w workload, why string) (added bool) {
	if why != "" {
		r.Findings = append(r.Findings, Finding{count, w.host.first(), why})
	}
	return why != ""
}
