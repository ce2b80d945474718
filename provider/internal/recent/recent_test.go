package recent

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatHasExpiredTakesNoMemoryThoughNobodyAsksForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New[int, string](time.Minute, 1000)
		for i := range 600 {
			time.Sleep(time.Second)
			m.Set(i, "seen")
		}
		if len(m.byKey) != 60 || m.byAge.Len() != 60 {
			t.Errorf("after ten minutes it holds %d keys and %d entries, want those of the last minute", len(m.byKey), m.byAge.Len())
		}
	})
}

func TestWhatIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New[string, int](time.Minute, 3)
		for i, key := range []string{"crowded out", "deleted", "set again", "expired"} {
			m.Set(key, i)
		}
		if _, found := m.Get("crowded out"); found {
			t.Error("it holds more than its bound")
		}
		m.Delete("deleted")
		time.Sleep(30 * time.Second)
		m.Set("set again", 7)
		time.Sleep(30 * time.Second)
		for key, want := range map[string]int{"deleted": 0, "expired": 0, "set again": 7} {
			if got, found := m.Get(key); got != want || found != (want != 0) {
				t.Errorf("%s: got %d, %t", key, got, found)
			}
		}
	})
}
