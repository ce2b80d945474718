package node

import (
	"testing"
	"time"
)

func TestARunOfSilencesIsShownAsOneUntilAMinuteAfterTheLast(t *testing.T) {
	var silence hostSilence
	start := time.Now()
	check := func(after time.Duration, want string) {
		t.Helper()
		if got := silence.problem(start.Add(after)); got != want {
			t.Errorf("after %s: got %q, want %q", after, got, want)
		}
	}
	check(0, "")
	silence.note("pods", start)
	silence.note("secrets", start.Add(50*time.Second))
	check(100*time.Second, SilentWatchMessage("pods"))
	check(110*time.Second, "")
	silence.note("services", start.Add(time.Hour))
	check(time.Hour, SilentWatchMessage("services"))
}
