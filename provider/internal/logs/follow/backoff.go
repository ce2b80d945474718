package follow

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	minRetry = time.Second
	maxRetry = 5 * time.Minute
	// minUrgentRetry is for a log that may be gone in a second.
	minUrgentRetry = 250 * time.Millisecond
)

// streak is a run of tries that brought nothing. Its zero value has not begun.
type streak struct{ since time.Time }

// delay begins the streak if need be, and returns half its length. So a short fault is over soon, and a long one costs little.
func (s *streak) delay(least, most time.Duration) time.Duration {
	if s.since.IsZero() {
		s.since = time.Now()
	}
	return min(max(time.Since(s.since)/2, least), most)
}

// breaker holds back the reads that would all fail alike, and lets one through now and then.
type breaker struct {
	// failed counts the runs whose reads have failed since one last worked.
	failed int
	streak streak
	until  time.Time
}

// admit returns how long a read must wait, which is not at all while fewer than threshold runs have failed.
func (b *breaker) admit(threshold int) time.Duration {
	if b.failed < threshold {
		return 0
	}
	if left := time.Until(b.until); left > 0 {
		return wait.Jitter(left, 0.5)
	}
	b.hold()
	return 0
}

// fail counts a run only once, so that one broken log holds up no other.
func (b *breaker) fail(isNewRun bool) {
	if isNewRun {
		b.failed++
	}
	b.hold()
}

func (b *breaker) hold() { b.until = time.Now().Add(b.streak.delay(minRetry, maxRetry)) }
