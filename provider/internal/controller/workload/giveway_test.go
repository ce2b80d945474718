package workload

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestStatusesGiveWayOnlyToATrickleOfNewWork(t *testing.T) {
	const writes = 10
	for name, c := range map[string]struct {
		starts int
		ago    time.Duration
		want   int32
	}{
		"no new work":       {0, 0, writes},
		"one has started":   {1, 0, statusesBesideATrickle},
		"that was long ago": {1, trickleTime, writes},
		"a burst":           {mostInATrickle + 1, 0, writes},
	} {
		synctest.Test(t, func(t *testing.T) {
			gate := newStatusGate()
			for range c.starts {
				gate.noteStart()
			}
			time.Sleep(c.ago)
			// None of the writes ever ends.
			var entered atomic.Int32
			for range writes {
				go func() { gate.enter(t.Context()); entered.Add(1) }()
			}
			synctest.Wait()
			atOnce := entered.Load()
			time.Sleep(2 * trickleTime)
			if atOnce != c.want || entered.Load() != writes {
				t.Errorf("%s: %d began at once, want %d, and %d in the end", name, atOnce, c.want, entered.Load())
			}
		})
	}
}
