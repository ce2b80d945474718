package hostquota

// waiter is a job that wants more of its namespace's quotas.
type waiter struct {
	need usage
	// isOverdue says that it has waited for so long that no later job may pass it.
	isOverdue bool
	// isAbandoned says that it has fitted for long, and that no node has charged it.
	isAbandoned bool
}

// fits is admit's answer for a job that may be charged.
const fits = -1

// admit goes down a line, and returns for each waiter the first limit that it is short of, or fits.
// One that is overdue keeps back only what it needs itself, so it holds up no job that uses another quota or resource.
func admit(free usage, line []waiter) []int {
	answers := make([]int, len(line))
	for i, w := range line {
		answers[i] = free.shortOf(w.need)
		keepsBack := w.isOverdue
		if answers[i] == fits {
			keepsBack = !w.isAbandoned
		}
		if keepsBack {
			free.add(w.need, -1)
		}
	}
	return answers
}
