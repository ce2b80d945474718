package hostquota

import "slices"

// waiter is a job that wants more of its namespace's quotas.
type waiter struct {
	need usage
	// isOverdue says that it has waited for so long that no later job may pass it.
	isOverdue bool
	// isAbandoned says that it has fitted for long, and that no node has charged it.
	isAbandoned bool
}

// none stands for no limit, or no waiter.
const none = -1

// verdict is admit's answer for one waiter.
type verdict struct {
	// short is the first limit that it is short of. With none, it may be charged.
	short int
	// behind is the overdue waiter for which that is kept, if it would fit otherwise.
	behind int
}

// admit goes down a line. A waiter that is overdue keeps back only what it needs itself,
// so it holds up no job that uses another quota or resource.
func admit(free usage, line []waiter) []verdict {
	verdicts, unkept := make([]verdict, len(line)), slices.Clone(free)
	keepers := slices.Repeat([]int{none}, len(free))
	for i, w := range line {
		v := verdict{short: unkept.shortOf(w.need), behind: none}
		if v.short != none && free.shortOf(w.need) == none {
			v.behind = keepers[v.short]
		}
		verdicts[i] = v
		switch {
		case v.short == none && !w.isAbandoned:
			free.add(w.need, -1)
			unkept.add(w.need, -1)
		case v.short != none && w.isOverdue:
			unkept.add(w.need, -1)
			for at, amount := range w.need {
				if amount > 0 && keepers[at] == none {
					keepers[at] = i
				}
			}
		}
	}
	return verdicts
}
