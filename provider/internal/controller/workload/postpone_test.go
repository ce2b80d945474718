package workload

import (
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/internal/kinds"
)

var (
	succeeded = &copyFacts{outcome: kinds.Succeeded, stopped: true}
	mirrored  = hostFacts{outcome: kinds.Succeeded, ranOn: "east"}
)

func TestOnlyAResultGoesAheadOfAPostponedRecord(t *testing.T) {
	for name, c := range map[string]struct {
		host  hostFacts
		copy  *copyFacts
		waits bool
	}{
		"the cache has yet to show the copy": {hostFacts{}, nil, true},
		"the copy has no status":             {hostFacts{}, &copyFacts{silent: true}, true},
		"it has ended":                       {hostFacts{}, succeeded, true},
		"it runs":                            {hostFacts{}, running, false},
		"somebody has deleted it":            {hostFacts{}, &copyFacts{silent: true, interrupted: true, stopped: true}, false},
		"the host has the result":            {mirrored, succeeded, false},
	} {
		for _, isPostponed := range []bool{true, false} {
			f := facts{host: c.host, copy: c.copy, claimed: true, recorded: true, recordErased: true, recordPostponed: isPostponed}
			if waits := !slices.Contains(prerequisites(f), stepRestoreRecord); waits != (c.waits && isPostponed) {
				t.Errorf("%s, and postponed is %t: the record waits: %t", name, isPostponed, waits)
			}
		}
	}
}

func TestANewLeaderAdoptsACopyWhoseResultWentAhead(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  stage
	}{
		"the host has its result":       {facts{host: mirrored, attempted: true, copy: succeeded}, stageAdopt},
		"it would run after that":       {facts{host: mirrored, attempted: true, copy: running}, stageDiscard},
		"the job was failed without it": {facts{host: ended, attempted: true, copy: succeeded}, stageDiscard},
	} {
		if got := chooseStage(c.facts); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNothingThatStopsACopyIsAChore(t *testing.T) {
	for name, c := range map[string]struct {
		host    hostFacts
		copy    *copyFacts
		isChore bool
	}{
		"both have ended":               {mirrored, succeeded, true},
		"the host lacks the result":     {hostFacts{}, succeeded, false},
		"the copy runs on":              {mirrored, running, false},
		"the copy is being deleted":     {mirrored, &copyFacts{outcome: kinds.Succeeded, deletionFacts: deleting.deletionFacts}, false},
		"the workload is being deleted": {hostFacts{outcome: kinds.Succeeded, deletionFacts: deleting.deletionFacts}, succeeded, false},
	} {
		if got := (facts{host: c.host, copy: c.copy, recorded: true, keepsCopies: true}).hasOnlyChores(); got != c.isChore {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestARepairIsNoChore(t *testing.T) {
	for name, c := range map[string]struct {
		erased, postponed, unmarked, isChore bool
	}{
		"the finalizer":      {isChore: true},
		"a postponed record": {erased: true, postponed: true, isChore: true},
		"an erased record":   {erased: true},
		"lost marks":         {unmarked: true},
	} {
		f := facts{host: ended, recorded: true, keepsCopies: true, recordErased: c.erased, recordPostponed: c.postponed}
		f.copy = &copyFacts{outcome: kinds.Succeeded, unmarked: c.unmarked}
		if got := f.hasOnlyChores(); got != c.isChore {
			t.Errorf("%s: got %t, want %t", name, got, c.isChore)
		}
	}
}
