package workload

// facts are all that the next step depends on.
type facts struct {
	// Of the host object:
	deleting, ended bool
	// recorded says that it names a copy.
	recorded bool
	// doubt says that something may have run for it, though it names no copy.
	doubt bool

	// copy is nil if there is none.
	copy *copyFacts
}

type copyFacts struct {
	// gated says that it has never been free to run.
	gated bool
	// interrupted says that it was deleted before it ended.
	interrupted bool
	// stopped says that nothing of it runs any more.
	stopped bool
}

type step string

const (
	rest    step = "rest"    // nothing is left to do
	forward step = "forward" // make a copy or adopt the one there is, record it, and start it
	start   step = "start"   // lift the gate of the recorded copy
	follow  step = "follow"  // mirror its status, and send it the host's changes
	settle  step = "settle"  // the end is on the host: let go of the copy
	lose    step = "lose"    // report that the copy will never end
	discard step = "discard" // delete a copy that must not run
	stop    step = "stop"    // the host object is being deleted: delete the copy
	finish  step = "finish"  // the copy has gone: let the host object go too
)

func decide(f facts) step {
	switch {
	case f.deleting && f.copy == nil:
		return finish
	case f.deleting:
		return stop
	case f.ended && f.copy == nil:
		return rest
	case f.ended && (!f.recorded || f.copy.gated):
		return discard
	case f.ended:
		return settle
	case f.copy == nil && (f.recorded || f.doubt):
		return lose
	case f.copy == nil:
		return forward
	case f.copy.interrupted && f.copy.gated && !f.recorded:
		return discard
	case f.copy.interrupted:
		return lose
	case !f.recorded:
		return forward
	case f.copy.gated:
		return start
	default:
		return follow
	}
}

// needsLiveRead reports whether a step would act on what a cache cannot vouch for: that there is no copy,
// or that a copy still runs after its host object has ended.
func needsLiveRead(f facts) bool {
	if f.copy == nil {
		return !f.ended && (f.recorded || f.doubt)
	}
	return f.ended && f.recorded && !f.copy.stopped && !f.copy.interrupted
}
