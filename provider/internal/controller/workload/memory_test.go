package workload

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestARecordOnlyEverGrows(t *testing.T) {
	claimed := marks.Record{Node: "east"}
	copied := marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}
	for name, c := range map[string]struct{ stored, remembered, want marks.Record }{
		"nothing is remembered": {stored: claimed, want: claimed},
		"it has grown":          {copied, claimed, copied},
		"it was erased":         {remembered: claimed, want: claimed},
		"it was set back":       {claimed, copied, copied},
		"it names another node": {marks.Record{Node: "west"}, claimed, claimed},
	} {
		if got := restoredRecord(c.stored, c.remembered); got.String() != c.want.String() {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTheOldestThatWaitForAReasonAreWokenFirst(t *testing.T) {
	m, now := newMemory(), time.Now()
	for age, name := range []string{"new", "old", "oldest"} {
		m.setWait(types.NamespacedName{Name: name}, waitState{reason: fault.QuotaFull, created: now.Add(-time.Duration(age))})
	}
	m.setWait(types.NamespacedName{Name: "other"}, waitState{reason: fault.NameTaken})
	if got := m.waitingFor(fault.QuotaFull, 2); !slices.Equal(got, []types.NamespacedName{{Name: "oldest"}, {Name: "old"}}) {
		t.Errorf("got %v", got)
	}
}
