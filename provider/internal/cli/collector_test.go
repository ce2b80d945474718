package cli

import "testing"

func TestASmallHeapGetsMoreRoomThanItsShare(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 200, 2: 200, 8: 100, 16: 50, 1000: 50} {
		if got := gcPercentFor(liveMiB << 20); got != want {
			t.Errorf("with %d MiB in use: got %d%%, want %d%%", liveMiB, got, want)
		}
	}
}
