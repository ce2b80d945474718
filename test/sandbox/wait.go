package sandbox

import (
	"context"
	"fmt"
	"os"
	"time"
)

// Timeout is how long Eventually waits. It is generous since parallel tests share few cores.
// FARNODE_PATIENCE sets it, for work on a failing test.
var Timeout = func() time.Duration {
	if d, err := time.ParseDuration(os.Getenv("FARNODE_PATIENCE")); err == nil {
		return d
	}
	return 2 * time.Minute
}()

// Eventually waits until condition returns nil, and otherwise fails the test with its last error.
func Eventually(t T, condition func() error) {
	t.Helper()
	Within(t, Timeout, condition)
}

// Within is Eventually with a limit of its own.
func Within(t T, limit time.Duration, condition func() error) {
	t.Helper()
	check(t, poll(context.Background(), limit, condition))
}

// Consistently fails the test if condition returns an error at any time during period.
func Consistently(t T, period time.Duration, condition func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if err := condition(); err != nil {
			t.Fatalf("no longer so after %s: %v", time.Since(start).Round(time.Millisecond), err)
		}
		if time.Since(start) >= period {
			return
		}
	}
}

// poll slows down as it goes, so that long waits leave the cores to what they wait for.
func poll(ctx context.Context, limit time.Duration, condition func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("still not so after %s", limit))
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 400*time.Millisecond) {
		err := condition()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
