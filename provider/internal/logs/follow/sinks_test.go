package follow

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAFullSinkFallsBehindAloneAndCatchesUp(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		w.export.setFull(true)
		p.print("second\n")
		w.pass(writeTimeout)
		p.print("third\n")
		w.pass(0)
		w.checkLines(w.keep, p.run(0), "first\n", "second\n", "third\n")
		w.pass(time.Hour)
		w.export.setFull(false)
		w.pass(5 * time.Second)
		p.check("first\n", "second\n", "third\n")
	})
}

func TestASlowSinkHoldsTheOtherBackOnlySoFar(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		w.export.locked(func() { w.export.slow = time.Second })
		lines := slices.Repeat([]string{strings.Repeat("x", 8<<10) + "\n"}, 400)
		p.print(lines...)
		w.pass(maxDelay + 2*time.Second)
		w.checkLines(w.keep, p.run(0), append([]string{"first\n"}, lines...)...)
		w.pass(5 * time.Minute)
		p.check(append([]string{"first\n"}, lines...)...)
	})
}

func TestASinkThatMissedTheBeginningIsToldSo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.export.setFull(true)
		p := w.followedPod("a")
		p.rotate()
		p.print("second\n")
		w.pass(time.Second)
		w.export.setFull(false)
		w.pass(5 * time.Second)
		w.checkLines(w.keep, p.run(0), "first\n", "second\n")
		w.checkLines(w.export, p.run(0), gap, "second\n")
	})
}

func TestAPodIsSettledWhenEverySinkIs(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		check := func(when string, want bool) {
			w.Helper()
			w.pass(time.Hour)
			if got := w.readers.IsSettled(p.request.Host, p.shown); got != want {
				w.Errorf("%s: settled is %t", when, got)
			}
		}
		check("while it runs", false)
		w.export.locked(func() { w.export.full, w.export.unsettled = true, true })
		p.end()
		check("with the collector down", false)
		w.export.setFull(false)
		check("before the collector has acknowledged", false)
		w.export.locked(func() { w.export.unsettled = false })
		check("at last", true)
		p.check("first\n", end)
	})
}

func TestOnlyTheExportGoesOnWithoutTheHostPod(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		w.readers.Release(p.request.Host.UID)
		p.print("last\n")
		w.locked(func() { p.current.running = false; delete(w.pods, "a") })
		w.pass(time.Second)
		w.checkLines(w.keep, p.run(0), "first\n")
		w.checkLines(w.export, p.run(0), "first\n", "last\n", end)
		if kept, exported := w.keep.Pods(), w.export.Pods(); len(kept) != 0 || len(exported) != 1 {
			w.Errorf("kept are %v, and exported %v", kept, exported)
		}
		if w.readers.Release(p.request.Host.UID); len(w.readers.Pods()) > 0 {
			w.Error("the pod is not forgotten")
		}
	})
}

func TestAPodThatHasGoneDoesNotWaitForTheCollectorForEver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.export.setFull(true)
		w.readers.Release(w.followedPod("a").request.Host.UID)
		w.pass(maxReleased + time.Minute)
		m := w.options.Metrics
		if readers, gaps := valueOf(m.Readers), valueOf(m.Gaps.WithLabelValues(exportSink)); readers != 0 || gaps != 1 {
			w.Errorf("%v readers are left, and %v gaps counted", readers, gaps)
		}
	})
}

func TestAFollowerStopsWhenItsPodIsNoLongerDisrupted(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		p.request.Mode = AtEnd
		p.report()
		w.pass(time.Second)
		if followed := w.followed(); len(followed) > 0 {
			w.Error("it is still followed")
		}
		p.print("second\n")
		p.end()
		w.pass(time.Second)
		p.check("first\n", "second\n", end)
	}, withoutExport)
}
