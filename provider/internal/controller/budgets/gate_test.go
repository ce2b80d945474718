package budgets

import (
	"testing"
	"time"
)

func TestATwinClosesAtOnceAndOpensLate(t *testing.T) {
	// Each step is a second. The twin starts at 5.
	type step struct {
		wanted, want int32
		seconds      int
	}
	for name, steps := range map[string][]step{
		"up":                   {{6, 6, 0}, {6, 6, 0}},
		"down":                 {{3, 5, 3}, {3, 5, 2}, {3, 5, 1}, {3, 3, 0}},
		"an eviction meantime": {{4, 5, 3}, {4, 5, 2}, {5, 5, 0}, {4, 5, 3}},
		"a dip":                {{4, 5, 3}, {1, 5, 2}, {4, 5, 1}, {4, 4, 0}},
		"down twice":           {{4, 5, 3}, {4, 5, 2}, {2, 5, 1}, {2, 4, 3}, {2, 4, 2}, {2, 4, 1}, {2, 2, 0}},
	} {
		var g gate
		current := int32(5)
		for second, s := range steps {
			var recheck time.Duration
			current, recheck = g.pass(current, s.wanted, time.Unix(int64(second), 0))
			if current != s.want || recheck != time.Duration(s.seconds)*time.Second {
				t.Errorf("%s, second %d: got %d and %v, want %+v", name, second, current, recheck, s)
			}
		}
	}
}

func TestASpellCountsOnlyIfUnbroken(t *testing.T) {
	var s spell
	for second, holds := range []bool{true, true, false, true, true, true, true} {
		if counts, _ := s.lasted(holds, time.Unix(int64(second), 0)); counts != (second == 6) {
			t.Errorf("second %d: got %v", second, counts)
		}
	}
}
