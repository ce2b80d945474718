package relays

import (
	"testing"
	"time"
)

func TestARelayThatNeverFitsStopsWorkOnlyIfItIsTheOnlyOne(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		working int
		full    time.Duration
		holds   bool
	}{
		"one works, and the quota has just filled": {1, time.Second, true},
		"one works, and it stays full":             {1, 2 * spareRoomTimeout, false},
		"none works":                               {0, 2 * spareRoomTimeout, true},
	} {
		s := status{wanted: 2, working: c.working, needsRoom: true, fullSince: now.Add(-c.full)}
		if err := s.checkRoom("ml", nil, now); (err != nil) != c.holds {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
