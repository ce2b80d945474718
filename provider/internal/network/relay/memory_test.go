package relay

import "testing"

func TestMemoryIsFreedOnlyWhenMostOfABurstHasClosed(t *testing.T) {
	for name, c := range map[string]struct {
		changes []int
		want    int
	}{
		"a few come and go":      {[]int{100, -100, 100, -100}, 0},
		"many stay open":         {[]int{2000, -1000, 1000}, 0},
		"many close":             {[]int{2000, -2000}, 1},
		"many close in two goes": {[]int{2000, -1500, -1, -1, -498}, 2},
		"a few follow a burst":   {[]int{2000, -2000, 10, -10}, 1},
	} {
		var connections openConnections
		got := 0
		for _, change := range c.changes {
			if connections.add(change) {
				got++
			}
		}
		if got != c.want {
			t.Errorf("%s: memory is freed %d times, want %d", name, got, c.want)
		}
	}
}
