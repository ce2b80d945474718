package workload

import (
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestAFinalizerComesOffEarlyOnlyOnceTheCopysFateIsSettled(t *testing.T) {
	goes := deletionFacts{deleting: true}
	for name, c := range map[string]struct {
		facts facts
		want  earlyAct
	}{
		"one that runs is deleted first": {facts{recorded: true, copy: running}, settleFate},
		"so is one that never ran":       {facts{copy: gated}, settleFate},
		"and then let go":                {facts{recorded: true, copy: &copyFacts{deletionFacts: goes, interrupted: true}}, letGo},
		"it is recorded before that":     {facts{copy: running}, keepHold},
		"a result is kept":               {facts{recorded: true, copy: &copyFacts{outcome: kinds.Succeeded}}, keepHold},
		"also one in doubt": {
			facts{recorded: true, copy: &copyFacts{deletionFacts: goes, outcome: kinds.Succeeded, interrupted: true, endUnsure: true}}, keepHold,
		},
		"until the host has it": {facts{recorded: true, host: ended, copy: &copyFacts{outcome: kinds.Succeeded}}, letGo},
	} {
		c.facts.keepsCopies = true
		if got := chooseEarlyAct(c.facts); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestWorkInANamespaceThatCannotBeSeenEndsByWhatWasSeenLast(t *testing.T) {
	inForeground := hostFacts{deletionFacts: deletionFacts{deleting: true, inForeground: true}}
	deletedPod := hostFacts{deletionFacts: deletionFacts{deleting: true}, bound: true}
	for name, c := range map[string]struct {
		facts   facts
		hasGone bool
		want    []step
		waits   bool
	}{
		"a result is mirrored":       {facts{copy: &copyFacts{outcome: kinds.Succeeded}}, false, []step{stepMirror}, false},
		"a copy gets time to stop":   {facts{copy: running}, false, nil, true},
		"so does one that is unseen": {facts{}, false, nil, true},
		"and a job's pods":           {facts{traits: job, copy: interrupted}, false, nil, true},
		"one that stopped is lost":   {facts{copy: interrupted}, false, []step{stepReportLoss}, false},
		"as any is in the end":       {facts{copy: running}, true, []step{stepReportLoss}, false},
		"a deletion waits too":       {facts{host: deletedPod}, false, nil, true},
		"and is then finished":       {facts{host: deletedPod}, true, []step{stepDeleteHostPod}, false},
		"also in the foreground":     {facts{traits: job, host: inForeground}, true, []step{stepEndForeground}, false},
		"an end is never replaced":   {facts{host: ended, copy: running}, false, nil, false},
	} {
		c.facts.recorded = true
		if got, waits := stepsWhenShutOut(c.facts, c.hasGone); !slices.Equal(got, c.want) || waits != c.waits {
			t.Errorf("%s: got %q, %t", name, got, waits)
		}
	}
}
