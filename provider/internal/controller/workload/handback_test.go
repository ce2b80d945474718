package workload

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAClaimIsGivenUpOnlyWhereNothingCanHaveStarted(t *testing.T) {
	withCopy := func(copied copyFacts) facts {
		return facts{claimed: true, recorded: true, keepsCopies: true, copy: &copied}
	}
	unkept := withCopy(copyFacts{idle: true})
	unkept.keepsCopies = false
	for name, c := range map[string]struct {
		facts facts
		want  bool
	}{
		"nothing is on record":         {facts{claimed: true}, true},
		"only a gated copy exists":     {facts{claimed: true, copy: &copyFacts{gated: true, idle: true}}, true},
		"a copy is off the record":     {facts{claimed: true, copy: &copyFacts{idle: true}}, false},
		"an attempt is on record":      {facts{claimed: true, mayHaveRun: true}, false},
		"a create may yet arrive":      {facts{claimed: true, unanswered: true}, false},
		"the pod is bound":             {facts{claimed: true, host: hostFacts{bound: true}}, false},
		"the copy is idle":             {withCopy(copyFacts{idle: true}), true},
		"no finalizer would keep it":   {unkept, false},
		"it runs":                      {withCopy(copyFacts{}), false},
		"it has ended":                 {withCopy(copyFacts{idle: true, outcome: kinds.Succeeded}), false},
		"the recorded copy is missing": {facts{claimed: true, recorded: true, keepsCopies: true}, false},
	} {
		if got := canHandBack(c.facts); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheStepsOfAPoolsWorkload(t *testing.T) {
	unbound := hostFacts{unbound: true}
	going := func(kind traits, copied *copyFacts) facts {
		return facts{traits: kind, claimed: true, recorded: true, handingBack: true, copy: copied}
	}
	idle, deleted := &copyFacts{idle: true}, &copyFacts{idle: true, interrupted: true, stopped: true, deletionFacts: deletedWith(0)}
	checkPlans(t, plan, map[string]planCase{
		"it is new": {facts{traits: pod, host: unbound}, []step{
			stepTranslate, stepAwaitTurn, stepCreateAhead, stepClaim, stepPrepare, stepCreate,
			stepRequireFields, stepRequireMarks, stepSendReferences, stepRecord, stepUngate, stepNoteStart,
		}},
		"its copy has no node":         {facts{traits: pod, host: unbound, recorded: true, copy: idle}, []step{stepSync}},
		"it has one":                   {facts{traits: pod, host: unbound, recorded: true, copy: running}, []step{stepBind}},
		"a pod is handed back":         {going(pod, idle), []step{stepDeleteIdleCopy, stepRelease}},
		"after a crash":                {going(pod, deleted), []step{stepRelease}},
		"its copy was quicker":         {going(pod, running), []step{stepKeepClaim}},
		"its copy has gone, unproven":  {going(pod, nil), []step{stepReportLoss}},
		"a job, after a crash":         {going(job, deleted), []step{stepAwaitPods, stepAwaitNoPods, stepRelease}},
		"one that had ended meanwhile": {going(job, &copyFacts{idle: true, outcome: kinds.Succeeded}), []step{stepKeepClaim}},
		"a deleted pod's copy keeps its own grace": {
			facts{traits: pod, host: hostFacts{unbound: true, deletionFacts: deletedWith(0)}, recorded: true, copy: running},
			[]step{stepMirrorStopping, stepDeleteCopy, stepAwaitStop},
		},
	})
}

func TestNoFactsLeadToAReleaseWithoutProof(t *testing.T) {
	for f := range everyFacts {
		if f.copy == nil {
			continue
		}
		for bits := range 1 << 3 {
			f.handingBack, f.copy.idle = bits&1 != 0, bits&2 != 0
			f.copy.deleting = f.copy.interrupted || bits&4 != 0
			steps := plan(f)
			release := slices.Index(steps, stepRelease)
			if release < 0 {
				continue
			}
			isDeleted := f.copy.interrupted || slices.Contains(steps[:release], stepDeleteIdleCopy)
			podsHaveGone := !f.hasOperator || slices.Equal(steps[release-2:release], []step{stepAwaitPods, stepAwaitNoPods})
			if !f.handingBack || !f.copy.idle || !isDeleted || !podsHaveGone {
				t.Fatalf("%+v with copy %+v: %q", f, f.copy, steps)
			}
		}
	}
}

func TestNoRecordFromBeforeAHandBackComesBack(t *testing.T) {
	claimed := marks.Record{Node: "east", Copy: marks.Copy{UID: "first"}}
	released := claimed.Released("first")
	for name, c := range map[string]struct{ stored, remembered marks.Record }{
		"this node remembers its claim": {released, claimed},
		"the record was set back":       {claimed, released},
		"or erased":                     {marks.Record{}, released},
	} {
		if got := restoredRecord(c.stored, c.remembered); got.Node != "" || got.Admits("first") || !got.Admits("second") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestACopyThatWasCreatedAheadGoesWhenAnotherNodeGetsItsPod(t *testing.T) {
	c := &controller[*corev1.Pod]{Options: Options{Config: &config.Config{NodeName: "east"}}, kind: kind[*corev1.Pod]{reader: podKind{node: "east"}}}
	for name, k := range map[string]struct {
		node   string
		record marks.Record
		want   bool
	}{
		"nobody has it":                       {},
		"this node has claimed it":            {record: marks.Record{Node: "east"}},
		"another has":                         {record: marks.Record{Node: "west"}, want: true},
		"it is bound to another":              {node: "west", want: true},
		"despite this node's claim":           {node: "west", record: marks.Record{Node: "east"}},
		"it has been handed back":             {record: marks.Record{Epoch: 1}, want: true},
		"and has since been bound right here": {node: "east", record: marks.Record{Epoch: 1}},
	} {
		if got := c.isPassedOn(&corev1.Pod{Spec: corev1.PodSpec{NodeName: k.node}}, k.record); got != k.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
