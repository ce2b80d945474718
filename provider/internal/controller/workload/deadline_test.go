package workload

import (
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAJobsClockRunsFromItsCreationOrItsLastResume(t *testing.T) {
	const created, earlier, now = 10, 20, 30
	for name, c := range map[string]struct {
		last       marks.Clock
		generation int64
		suspended  bool
		want       int64
	}{
		"a new job":                       {marks.Clock{}, 1, false, created},
		"one that is created suspended":   {marks.Clock{}, 1, true, 0},
		"an edit":                         {marks.Clock{Since: earlier, Generation: 2}, 3, false, earlier},
		"a suspend":                       {marks.Clock{Since: earlier, Generation: 2}, 3, true, 0},
		"a resume":                        {marks.Clock{Generation: 3}, 4, false, now},
		"two edits that were not seen":    {marks.Clock{Since: earlier, Generation: 2}, 4, false, now},
		"an edited job that is seen late": {marks.Clock{}, 2, false, now},
		"a version that is out of date":   {marks.Clock{Since: earlier, Generation: 4}, 1, false, earlier},
	} {
		if got := jobClock(c.last, jobVersion{generation: c.generation, created: created, suspended: c.suspended}, now); got.Since != c.want {
			t.Errorf("%s: it runs since %d, want %d", name, got.Since, c.want)
		}
	}
}

func TestAJobsClockStaysStoppedOnceTheRemoteHasSuspendedItsCopy(t *testing.T) {
	const created, now = 10, 30
	stored := marks.Clock{Since: created, Generation: 1}
	stopped := jobClock(stored, jobVersion{generation: 1, created: created, suspendedThere: true}, now)
	for name, last := range map[string]marks.Clock{
		"before that is on record": newerClock(stopped, stored),
		"after a restart":          newerClock(marks.Clock{}, stopped),
		"on another member":        newerClock(stored, stopped),
	} {
		if resumed := jobClock(last, jobVersion{generation: 1, created: created}, now); resumed.Since != 0 {
			t.Errorf("%s: it runs since %d", name, resumed.Since)
		}
	}
}

func TestAPodsClockRunsOnlyWhereALocalOneWouldHaveANode(t *testing.T) {
	const earlier, now = 20, 30
	for name, c := range map[string]struct {
		last    int64
		reason  fault.Reason
		inSetUp bool
		want    int64
	}{
		"a Secret":               {0, fault.MissingReference, true, now},
		"the same Secret":        {earlier, fault.MissingReference, true, earlier},
		"a claim":                {0, fault.MissingReference, false, 0},
		"room":                   {0, fault.NoRoom, false, 0},
		"a quota after a Secret": {earlier, fault.QuotaFull, false, 0},
		"a quota on anchors":     {0, fault.QuotaFull, true, 0},
		"an outage":              {0, fault.RemoteUnreachable, false, 0},
		"an outage in set-up":    {0, fault.RemoteUnreachable, true, 0},
		"an outage and a Secret": {earlier, fault.RemoteUnreachable, false, earlier},
	} {
		if got := podClock(marks.Clock{Since: c.last}, c.reason, c.inSetUp, now); got.Since != c.want {
			t.Errorf("%s: it runs since %d, want %d", name, got.Since, c.want)
		}
	}
}

func TestADeadlineFailsNothingThatMayRunAndStartsNothing(t *testing.T) {
	for f := range everyFacts {
		f.deadline = deadlineFacts{passed: f.hasDeadline(), passedFor: operatorSlack}
		steps := plan(f)
		mayRun := f.recorded || f.mayHaveRun || f.isFreeToRun()
		if mayRun && slices.Contains(steps, stepFailUnstarted) {
			t.Fatalf("%+v fails while it may run", f)
		}
		if f.deadline.passed && !mayRun && (slices.Contains(steps, stepCreate) || slices.Contains(steps, stepUngate)) {
			t.Fatalf("%+v starts after its deadline", f)
		}
	}
}

func TestACopyIsLeftToItsOperatorForAWhile(t *testing.T) {
	late, finished := deadlineFacts{passed: true, passedFor: operatorSlack}, &copyFacts{outcome: kinds.Succeeded}
	checkPlans(t, plan, map[string]planCase{
		"just passed":      {facts{traits: job, recorded: true, copy: running, deadline: deadlineFacts{passed: true}}, []step{stepSync}},
		"overdue":          {facts{traits: job, recorded: true, copy: running, deadline: late}, []step{stepStopOverdue}},
		"its own end wins": {facts{traits: job, recorded: true, copy: finished, deadline: late}, []step{stepSync}},
	})
}

func TestADeletionInTheForegroundEndsOnlyAfterTheCopys(t *testing.T) {
	host := hostFacts{deletionFacts: deletionFacts{deleting: true, inForeground: true}, outcome: kinds.Succeeded}
	checkPlans(t, func(f facts) []step { return slices.Concat(prerequisites(f), plan(f)) }, map[string]planCase{
		"with a copy": {
			facts{traits: job, host: host, recorded: true, copy: &copyFacts{stopped: true}},
			[]step{stepAwaitRemote, stepAwaitCache, stepNoteForeground, stepAwaitPods, stepRemoveFinalizer, stepStopCopy, stepAwaitStop},
		},
		"when the cache has none": {
			facts{traits: job, host: host, recorded: true}, []step{stepAwaitRemote, stepAwaitCache, stepReadCopyLive, stepEndForeground},
		},
		"if it never had one": {facts{traits: job, host: host, claimed: true}, nil},
	})
}
