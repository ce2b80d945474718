package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/provider/internal/logs"
)

func TestLinesWaitForAReceiverThatIsDownAndArriveOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.store.failWith(errDown)
		r.write(r.batch("a", "1", "2"))
		time.Sleep(time.Minute)
		r.write(r.batch("a", "3"))
		if problem := r.Problem(); !strings.Contains(problem, "connection refused") {
			r.Errorf("the problem is %q", problem)
		}
		r.store.failWith(nil)
		time.Sleep(time.Minute)
		r.checkLines("a", "1", "2", "3")
		if problem := r.Problem(); problem != "" {
			r.Errorf("the problem is still %q", problem)
		}
	})
}

func TestARestartGoesOnFromWhatWasAcknowledged(t *testing.T) {
	inBubble(t, func(r *rig) {
		delivered, last := r.batch("a", "1"), r.batch("ended", "1")
		last.End = true
		r.write(delivered)
		r.write(last)
		time.Sleep(time.Second)
		r.store.failWith(errDown)
		unsent := r.batch("a", "2")
		unsent.End = true
		r.write(unsent)
		// The end of an empty log needs no receiver, and has the positions stored while that line waits.
		r.write(logs.Batch{Run: runOf("empty"), End: true})
		time.Sleep(time.Minute)
		if got := r.Progress(runOf("a")); got != (logs.Progress{Position: unsent.Position, Ended: true}) {
			r.Errorf("with a line in the queue, the progress is %+v", got)
		}
		r.stop()
		r.start()
		settled := logs.Progress{Ended: true, Settled: true}
		for pod, want := range map[string]logs.Progress{"a": {Position: delivered.Position}, "ended": settled, "empty": settled, "new": {}} {
			if got := r.Progress(runOf(pod)); got != want {
				r.Errorf("%s has the progress %+v, want %+v", pod, got, want)
			}
		}
	})
}

func TestACleanStopDeliversWhatWaitsAndStoresItsPosition(t *testing.T) {
	inBubble(t, func(r *rig) {
		batch := r.batch("a", "1")
		r.write(batch)
		r.stop()
		r.checkLines("a", "1")
		if err := r.Write(r.Context(), r.batch("a", "2")); err == nil || r.Ready() {
			r.Error("a stopped exporter takes lines")
		}
		r.start()
		if got := r.Progress(runOf("a")).Position; got != batch.Position {
			r.Errorf("the position is %+v", got)
		}
	})
}

func TestPositionsAreWrittenSeldomAndNeverAtRest(t *testing.T) {
	inBubble(t, func(r *rig) {
		for range 600 {
			r.write(r.batch("a", "tick"))
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Hour)
		requests := r.store.count()
		time.Sleep(time.Hour)
		r.stop()
		if r.host.writes < 12 || r.host.writes > 14 || r.store.count() != requests {
			r.Errorf("%d writes for a minute of lines, and %d requests at rest", r.host.writes, r.store.count()-requests)
		}
	})
}

func TestADroppedPodsLinesArriveAndItsPositionGoes(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.write(r.batch("a", "1"))
		r.write(r.batch("idle", "1"))
		time.Sleep(time.Minute)
		r.store.failWith(errDown)
		r.write(r.batch("a", "2"))
		r.Drop(runOf("a").Pod)
		r.store.failWith(nil)
		time.Sleep(time.Minute)
		r.checkLines("a", "1", "2")
		r.Drop(runOf("idle").Pod)
		r.stop()
		r.start()
		if pods := r.Pods(); len(pods) > 0 {
			r.Errorf("positions are left of %v", pods)
		}
	})
}

func TestARunSettlesOnceItsEndIsStoredOrCannotBe(t *testing.T) {
	for _, writeErr := range []error{nil, errors.New("forbidden")} {
		inBubble(t, func(r *rig) {
			r.host.with(func() { r.host.writeErr = writeErr })
			batch := r.batch("a", "1")
			batch.End = true
			r.write(batch)
			time.Sleep(saveTick / 2)
			r.checkLines("a", "1")
			early := r.Progress(runOf("a")).Settled
			time.Sleep(time.Minute)
			if late := r.Progress(runOf("a")).Settled; early || !late || strings.Contains(r.Problem(), "forbidden") != (writeErr != nil) {
				r.Errorf("with %v: settled early %t and late %t, with the problem %q", writeErr, early, late, r.Problem())
			}
			r.host.with(func() { r.host.writeErr = nil })
			time.Sleep(time.Minute)
			if r.stop(); r.host.writes != 1 || r.Problem() != "" {
				r.Errorf("with %v: %d writes in the end, and the problem %q", writeErr, r.host.writes, r.Problem())
			}
		})
	}
}

func TestNothingIsTakenUntilThePositionsAreRead(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.stop()
		r.host.stored, r.host.readErr = []byte("not gzip"), errors.New("timeout")
		r.start()
		time.Sleep(time.Minute)
		if r.Ready() || r.Problem() != "timeout" {
			r.Errorf("ready: %t, with the problem %q", r.Ready(), r.Problem())
		}
		r.host.with(func() { r.host.readErr = nil })
		time.Sleep(time.Minute)
		if !r.Ready() || r.Problem() != "" {
			r.Errorf("with damaged positions, ready: %t, with the problem %q", r.Ready(), r.Problem())
		}
	})
}

var kibLine = strings.Repeat("x", 1023)

func TestAFullQueueRefusesLoudRunsAtOnceAndStillTakesQuietOnes(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.store.failWith(errDown)
		lines, taken := slices.Repeat([]string{kibLine}, 64), 0
		for r.Write(r.Context(), r.batch("loud", lines...)) == nil && taken < capacity>>10 {
			taken += len(lines)
		}
		if taken<<10 > loudCapacity || taken<<10 < loudCapacity*9/10 || r.Ready() {
			r.Errorf("the queue took %d KiB, and is ready: %t", taken, r.Ready())
		}
		r.write(r.batch("quiet", "1"))
		r.store.failWith(nil)
		time.Sleep(time.Minute)
		r.checkLines("quiet", "1")
		r.checkLines("loud", slices.Repeat([]string{kibLine}, taken)...)
		if got := r.Progress(runOf("loud")).Position.Lines; got != int64(taken) || !r.Ready() {
			r.Errorf("the progress is %d lines of %d, and the queue is ready: %t", got, taken, r.Ready())
		}
	})
}

func TestLoudRunsDelayNeitherAQuietOneNorEachOther(t *testing.T) {
	const requestTime, loudRuns = time.Second, 12
	inBubble(t, func(r *rig) {
		r.store.answerWith(func(*message) (*partial, error) { time.Sleep(requestTime); return nil, nil })
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		for i := range loudRuns {
			lines := slices.Repeat([]string{kibLine}, 64)
			r.write(r.batch(fmt.Sprint("loud-", i), lines...))
			go func() {
				for ctx.Err() == nil {
					_ = r.Write(ctx, r.batch(fmt.Sprint("loud-", i), lines...))
				}
			}()
		}
		time.Sleep(loudRuns * 2 * requestTime)
		began := time.Now()
		r.write(r.batch("quiet", "1"))
		time.Sleep(2*requestTime + time.Millisecond - time.Since(began))
		r.checkLines("quiet", "1")
		for i := range loudRuns {
			if lines, _ := r.store.texts(fmt.Sprint("loud-", i)); len(lines) == 0 || !r.Ready() {
				r.Errorf("loud-%d has had no turn, or the queue is not ready", i)
			}
		}
	})
}
