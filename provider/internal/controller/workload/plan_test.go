package workload

import (
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/internal/kinds"
)

type planCase struct {
	facts facts
	want  []step
}

func checkPlans(t *testing.T, decide func(facts) []step, cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		if got := decide(c.facts); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

var pod, job = traits{hasGate: true}, traits{hasOperator: true}

func deletedWith(grace int64) deletionFacts { return deletionFacts{deleting: true, grace: &grace} }

func TestWhatComesBeforeADecision(t *testing.T) {
	checkPlans(t, prerequisites, map[string]planCase{
		"a new workload is judged":                          {facts{}, []step{stepAccept, stepAwaitRemote, stepAwaitCache}},
		"a placeholder needs no remote":                     {facts{host: hostFacts{placeholder: true}}, []step{stepStandIn}},
		"a claimed one is not":                              {facts{claimed: true}, []step{stepReviewClaim, stepAwaitRemote, stepAwaitCache}},
		"a missing copy is read":                            {facts{recorded: true}, []step{stepAwaitRemote, stepAwaitCache, stepReadCopyLive}},
		"an erased record comes back":                       {facts{recorded: true, recordErased: true, copy: running}, []step{stepRestoreRecord, stepAwaitRemote, stepAwaitCache}},
		"but not during a deletion":                         {facts{recorded: true, recordErased: true, copy: running, host: deleting}, []step{stepAwaitRemote, stepAwaitCache}},
		"an outage holds up no deletion of what never left": {facts{host: deleting}, nil},
		"nor of what has ended":                             {facts{host: ended, recorded: true}, nil},
	})
}

func TestWhatIsRefusedIsTriedWithoutRoomOrQuota(t *testing.T) {
	checkPlans(t, plan, map[string]planCase{"a long-lived object": {
		facts{traits: job, claimed: true, refused: true}, []step{stepTranslate, stepPrepare, stepTryCreate, stepRequireFields, stepLiftRefusal},
	}})
}

func TestTheStepsUpToAStart(t *testing.T) {
	bound := hostFacts{bound: true}
	start := []step{stepRequireFields, stepRequireMarks, stepSendReferences, stepRecord, stepUngate, stepNoteStart}
	checkPlans(t, plan, map[string]planCase{
		"a bound pod":                        {facts{traits: pod, host: bound}, append([]step{stepTranslate, stepAwaitTurn, stepPrepare, stepCreate}, start...)},
		"a pod that is not bound is claimed": {facts{traits: pod}, append([]step{stepTranslate, stepAwaitTurn, stepClaim, stepPrepare, stepCreate}, start...)},
		"a custom resource": {facts{traits: job}, []step{
			stepTranslate, stepCharge, stepAwaitTurn, stepClaim, stepPrepare, stepTryCreate, stepRequireFields, stepSendReferences,
			stepIntend, stepCreate, stepRequireMarks, stepRecord, stepNoteStart,
		}},
		"one whose plugin is turned off":  {facts{traits: traits{hasOperator: true, turnedOff: true}}, []step{stepAwaitPlugin}},
		"after a crash before the record": {facts{traits: pod, host: bound, copy: gated}, append([]step{stepTranslate, stepAwaitTurn, stepPrepare}, start...)},
		"after a crash before the start":  {facts{traits: pod, host: bound, copy: gated, recorded: true}, []step{stepUngate, stepNoteStart}},
	})
}

func TestTheRemotesPastIsAskedForOnlyWhereItsPresentLeavesDoubt(t *testing.T) {
	unsure := &copyFacts{endUnsure: true}
	checkPlans(t, inquiries, map[string]planCase{
		"an attempt with no copy":      {facts{attempted: true}, []step{stepCheckAttempt, stepCheckEnd}},
		"one whose copy is there":      {facts{attempted: true, copy: running}, nil},
		"one whose status came":        {facts{attempted: true, host: hostFacts{ranOn: "east"}}, nil},
		"an end close to a deletion":   {facts{recorded: true, copy: unsure}, []step{stepCheckEnd}},
		"an end that the host has now": {facts{recorded: true, copy: unsure, host: ended}, nil},
	})
}

func TestMarksAndOwnersArePutBackBeforeAnythingElse(t *testing.T) {
	checkPlans(t, plan, map[string]planCase{
		"marks":                  {facts{recorded: true, copy: &copyFacts{unmarked: true}}, []step{stepRestoreMarks, stepSync}},
		"an owner":               {facts{recorded: true, copy: &copyFacts{lacksOwner: true}}, []step{stepRestoreMarks, stepSync}},
		"but not after the end":  {facts{recorded: true, copy: &copyFacts{lacksOwner: true, outcome: kinds.Failed}}, []step{stepSync}},
		"nor for another's copy": {facts{elsewhere: true, copy: &copyFacts{unmarked: true}}, nil},
	})
}

func TestTheStepsAfterAnEnd(t *testing.T) {
	succeeded := &copyFacts{outcome: kinds.Succeeded}
	cleanedUp := &copyFacts{outcome: kinds.Succeeded, deletionFacts: deletedWith(0)}
	endedByOperator := hostFacts{outcome: kinds.Failed, operator: "kuberay"}
	checkPlans(t, settleSteps, map[string]planCase{
		"details are kept current":          {facts{host: ended, copy: succeeded}, []step{stepRemoveFinalizer, stepMirror}},
		"but never another outcome":         {facts{host: ended, copy: &copyFacts{outcome: kinds.Failed}}, []step{stepRemoveFinalizer}},
		"nor what a clean-up causes":        {facts{host: ended, copy: cleanedUp}, []step{stepRemoveFinalizer}},
		"a pod's copy does not run on":      {facts{traits: pod, host: ended, copy: running}, []step{stepDeleteCopy, stepRemoveFinalizer}},
		"nor is it deleted twice":           {facts{traits: pod, host: ended, copy: &copyFacts{deletionFacts: deletedWith(30)}}, []step{stepRemoveFinalizer}},
		"a job's copy does, with a warning": {facts{traits: job, host: endedByOperator, copy: running}, []step{stepWarnStillRuns, stepRemoveFinalizer}},
		"an ended job is still followed":    {facts{traits: job, host: ended, copy: succeeded}, []step{stepRemoveFinalizer, stepMirror, stepFollowEnded}},
	})
	checkPlans(t, plan, map[string]planCase{
		"even with no copy":             {facts{traits: job, host: ended}, []step{stepFollowEnded}},
		"but not if it is another's":    {facts{traits: job, host: ended, elsewhere: true}, nil},
		"nor if it has run on the host": {facts{traits: job, host: endedByOperator}, nil},
	})
}

func TestTheStepsOfADeletion(t *testing.T) {
	stopping := &copyFacts{deletionFacts: deletedWith(30), interrupted: true}
	stopped := &copyFacts{deletionFacts: deletedWith(30), interrupted: true, stopped: true}
	deleted := func(kind traits, grace int64, copied *copyFacts) facts {
		return facts{traits: kind, recorded: true, host: hostFacts{deletionFacts: deletedWith(grace)}, copy: copied}
	}
	checkPlans(t, stopSteps, map[string]planCase{
		"a running copy is deleted":      {deleted(pod, 30, running), []step{stepMirrorStopping, stepStopCopy, stepAwaitStop}},
		"a gated one has no status":      {deleted(pod, 30, gated), []step{stepStopCopy, stepAwaitStop}},
		"it is followed as it stops":     {deleted(pod, 30, stopping), []step{stepMirrorStopping, stepAwaitStop}},
		"a shorter grace is passed on":   {deleted(pod, 1, stopping), []step{stepMirrorStopping, stepStopCopy, stepAwaitStop}},
		"its end arrives before it goes": {deleted(pod, 30, stopped), []step{stepMirrorStopping, stepRemoveFinalizer, stepAwaitStop}},
		"an ended pod's lack of grace is not passed on": {
			facts{traits: pod, recorded: true, host: hostFacts{deletionFacts: deletedWith(0), outcome: kinds.Failed}, copy: stopping},
			[]step{stepRemoveFinalizer, stepAwaitStop},
		},
		"a deleted job's status does not": {deleted(job, 30, stopped), []step{stepRemoveFinalizer, stepAwaitStop}},
	})

	gone := func(bound bool, deletion deletionFacts) facts {
		return facts{host: hostFacts{bound: bound, deletionFacts: deletion}}
	}
	held, stalled := deletedWith(30), deletedWith(0)
	held.hasFinalizers, stalled.stalled = true, true
	checkPlans(t, plan, map[string]planCase{
		"a pod goes after its copy":        {gone(true, deletedWith(30)), []step{stepDeleteHostPod}},
		"a Job's pod gets a final phase":   {gone(true, held), []step{stepFailHostPod, stepDeleteHostPod}},
		"a removal under way is left":      {gone(true, deletedWith(0)), nil},
		"one that stalled is repeated":     {gone(true, stalled), []step{stepDeleteHostPod}},
		"the host removes what is unbound": {gone(false, held), nil},
	})
}
