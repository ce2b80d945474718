package cli

import (
	"testing"
	"time"
)

func TestASmallHeapGetsMoreRoomThanItsShare(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 300, 2: 300, 8: 100, 16: 50, 1000: 50} {
		if got := (pace{}).next(time.Now(), liveMiB<<20).percent; got != want {
			t.Errorf("with %d MiB in use: got %d%%, want %d%%", liveMiB, got, want)
		}
	}
}

func TestTheRoomFollowsHowFastItIsUsedUp(t *testing.T) {
	const liveBytes = 16 << 20
	for _, c := range []struct {
		roomMiB     uint64
		lasted      time.Duration
		wantPercent int
	}{
		{8, time.Minute, 50},
		{8, roomLasts / 2, 100},
		{8, 0, 150},
		{16, roomLasts, 100},
		{24, roomLasts / 10, 150},
		{24, quietTime, 50},
	} {
		last := pace{at: time.Now(), room: c.roomMiB << 20}
		if got := last.next(last.at.Add(c.lasted), liveBytes).percent; got != c.wantPercent {
			t.Errorf("after %d MiB have lasted %s: got %d%%, want %d%%", c.roomMiB, c.lasted, got, c.wantPercent)
		}
	}
}
