package workload

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

func TestAChoreThatSomebodyWaitsForIsNotPutOff(t *testing.T) {
	quotaOn := func(name corev1.ResourceName) []*corev1.ResourceQuota {
		hard := corev1.ResourceList{name: resource.MustParse("10")}
		return []*corev1.ResourceQuota{{Spec: corev1.ResourceQuotaSpec{Hard: hard}, Status: corev1.ResourceQuotaStatus{Hard: hard}}}
	}
	for name, c := range map[string]struct {
		isJob      bool
		generation int64
		quotas     []*corev1.ResourceQuota
		want       bool
	}{
		"a pod":                                 {generation: 2},
		"a pod that a quota no longer counts":   {quotas: quotaOn("pods")},
		"a pod that keeps its place in a quota": {quotas: quotaOn("count/pods"), want: true},
		"a job":                                 {isJob: true, generation: 1, quotas: quotaOn("count/pods")},
		"a job that has been edited":            {isJob: true, generation: 2, want: true},
	} {
		if got := choresAreAwaited(traits{hasOperator: c.isJob}, &metav1.ObjectMeta{Generation: c.generation}, c.quotas); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
