package follow

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/provider/internal/logs"
)

var streamFaults = map[string]error{"a clean EOF": io.EOF, "a reset": errReset, "silence": errStall}

func TestAStreamThatFailsWhileItsContainerRunsIsResumed(t *testing.T) {
	// The cuts fall between two lines, in a timestamp, and in a text.
	for _, budget := range []int{0, 10, 33} {
		for name, fault := range streamFaults {
			t.Run(name, func(t *testing.T) {
				inWorld(t, func(w *world) {
					p := w.followedPod("a")
					w.breakStreams(budget, fault)
					p.print("second\n")
					w.pass(time.Second)
					p.print("third\n")
					w.pass(time.Minute)
					p.check("first\n", "second\n", "third\n")
					if len(w.followed()) != 1 {
						w.Error("the log is not followed again")
					}
				})
			})
		}
	}
}

func TestAStreamThatIsQuietWithItsContainerIsLeftOpen(t *testing.T) {
	inWorld(t, func(w *world) {
		w.followedPod("a")
		w.followedPod("b").print(strings.Repeat("x", 3*recordSize) + "\n")
		w.pass(time.Minute)
		w.locked(func() {
			w.onOpen = func(s *stream) {
				if s.options.Follow || s.options.TailLines == nil {
					w.Error("a healthy stream was replaced")
				}
			}
		})
		w.pass(time.Hour)
		if requests := w.count(&w.requests); requests > 70 {
			w.Errorf("a quiet hour of two logs took %d requests", requests)
		}
	})
}

func TestAResumeRepeatsAndLosesNothing(t *testing.T) {
	type lines = []string
	long := strings.Repeat("x", 1<<20) + "\n"
	for name, c := range map[string]struct {
		// Each line is stamped that long after a whole second.
		before, after     lines
		beforeAt, afterAt []time.Duration
	}{
		"lines of one second":       {lines{"a\n", "b\n"}, lines{"c\n"}, []time.Duration{1, 2}, []time.Duration{3}},
		"equal lines of one time":   {lines{"a\n", "a\n"}, lines{"a\n", "a\n"}, []time.Duration{5, 5}, []time.Duration{5, 5}},
		"an older line after it":    {lines{"out\n"}, lines{"err\n", "out\n"}, []time.Duration{5}, []time.Duration{-time.Second, 6}},
		"a clock that was set back": {lines{"a\n", "b\n"}, lines{"c\n"}, []time.Duration{0, -time.Hour}, []time.Duration{1 - time.Hour}},
		"lines of 1 MiB":            {lines{long}, lines{long, "a\n"}, []time.Duration{1}, []time.Duration{2, 3}},
		"bytes that are not UTF-8":  {lines{"\xff\x00\xc3\n"}, lines{"\r\xfe\n", "\n"}, []time.Duration{1}, []time.Duration{2, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := w.followedPod("a")
				second := w.now().Truncate(time.Second).Add(10 * time.Second)
				for i, line := range c.before {
					p.printAt(second.Add(c.beforeAt[i]), line)
				}
				w.pass(time.Second)
				w.stop()
				for i, line := range c.after {
					p.printAt(second.Add(c.afterAt[i]), line)
				}
				w.startReaders()
				p.report()
				w.pass(time.Second)
				p.check(slices.Concat(lines{"first\n"}, c.before, c.after)...)
			})
		})
	}
}

func TestAResumeDoesNotReadTheWholeLogAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		p.print(numbered(0, 1000)...)
		w.pass(10 * time.Second)
		p.print("last\n")
		w.pass(time.Second)
		before := w.count(&w.sent)
		w.breakStreams(0, errReset)
		w.pass(5 * time.Second)
		if sent := w.count(&w.sent) - before; sent == 0 || sent > 100 {
			w.Errorf("the resume read %d bytes", sent)
		}
	})
}

func TestALinePastTheBoundComesInPieces(t *testing.T) {
	inWorld(t, func(w *world) {
		p, piece := w.followedPod("a"), strings.Repeat("x", logs.MaxLine)
		w.breakStreams(logs.MaxLine+1000, errReset)
		p.print(piece + piece + "tail\n")
		w.pass(5 * time.Second)
		p.check("first\n", piece, piece, "tail\n")
	})
}

func TestALineWithNoNewlineComesWhenNoMoreCan(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		p.print("half")
		w.breakStreams(35, io.EOF)
		w.pass(time.Minute)
		p.check("first\n")
		p.print(" and half\n", "last")
		p.end()
		w.pass(5 * time.Second)
		p.check("first\n", "half and half\n", "last", end)
	})
}

func TestALastReadThatEndsEarlyWithoutAnErrorIsRepeated(t *testing.T) {
	// The cuts fall before anything, after a line, and in a text.
	for _, budget := range []int{0, 37, 70} {
		inWorld(t, func(w *world) {
			p := w.newPod("a", "node", AtEnd)
			p.print("first\n", "second\n")
			w.onOpen = func(s *stream) { s.budget, s.fault, w.onOpen = budget, io.EOF, nil }
			p.end()
			w.pass(5 * time.Second)
			p.check("first\n", "second\n", end)
		})
	}
}

func TestRotationIsAGapOnlyIfNobodyFollowedThroughIt(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		p.rotate()
		p.print("followed\n")
		w.pass(time.Second)
		w.breakStreams(0, errReset)
		w.pass(5 * time.Second)
		p.check("first\n", "followed\n")

		w.breakStreams(0, errReset)
		p.print("lost\n")
		p.rotate()
		p.printAt(w.now().Add(time.Millisecond), "after\n")
		w.pass(5 * time.Second)
		p.check("first\n", "followed\n", gap, "after\n")

		p.end()
		w.pass(5 * time.Second)
		p.check("first\n", "followed\n", gap, "after\n", end)
		if gaps := valueOf(w.options.Metrics.Gaps.WithLabelValues(exportSink)); gaps != 1 {
			w.Errorf("%v gaps were counted", gaps)
		}
	})
}

func TestAStreamsCleanEndDoesNotVouchForALogThatWasRotatedSince(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		w.breakStreams(0, io.EOF)
		w.pass(0)
		p.print("lost\n")
		p.rotate()
		p.end()
		w.pass(5 * time.Second)
		p.check("first\n", gap, end)
	})
}

func TestAStreamThatHasLongBeenSilentIsReplacedWhenItsPodIsEvicted(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		w.breakStreams(0, errStall)
		w.pass(time.Hour)
		p.print("last\n")
		p.evict()
		w.pass(5 * time.Second)
		p.check("first\n", "last\n")
	})
}

func TestAnEvictedPodShowsItsLastLine(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.newPod("a", "node", AtEnd)
		p.print("first\n")
		p.report()
		w.pass(time.Hour)
		if requests := w.count(&w.requests) + w.count(&w.gets); requests > 0 {
			w.Errorf("a pod that only ran cost %d requests", requests)
		}
		p.evict()
		w.pass(time.Millisecond)
		p.print("last words")
		p.vanish()
		w.pass(time.Second)
		p.check("first\n", "last words", end)
	}, withoutExport)
}

func TestALogThatGoesBeforeItsEndIsReadEndsInAGap(t *testing.T) {
	for name, fault := range streamFaults {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := w.followedPod("a")
				w.locked(func() { w.answer = func(string) error { return errNodeDown } })
				w.breakStreams(34, fault)
				p.print("second\n")
				w.pass(time.Minute)
				w.locked(func() { w.answer = nil })
				p.vanish()
				w.pass(time.Minute)
				p.check("first\n", "sec", gap, end)
			})
		})
	}
}

func TestALogThatWentWhileNoFarnodeRanEndsInAGap(t *testing.T) {
	inWorld(t, func(w *world) {
		gone, stays := w.followedPod("gone"), w.followedPod("stays")
		w.stop()
		w.locked(func() { delete(w.pods, "gone") })
		stays.print("not for a pod that is only named\n")
		w.startReaders()
		for _, p := range []*pod{gone, stays} {
			p.request.Host.Status, p.request.Mode = p.shown.Status, IfGone
			w.readers.Update(p.request)
		}
		w.pass(time.Minute)
		gone.check("first\n", gap, end)
		stays.check("first\n")
	})
}

func TestOnlyTheEndOfALongLogIsReadForKeeping(t *testing.T) {
	inWorld(t, func(w *world) {
		short, long := w.newPod("short", "node", AtEnd), w.newPod("long", "node", AtEnd)
		short.print(numbered(0, 10)...)
		long.print(numbered(0, 1000)...)
		short.end()
		long.end()
		w.pass(time.Second)
		short.check(append(numbered(0, 10), end)...)
		long.check(append(numbered(989, 1000), cut, end)...)
	}, withoutExport, func(o *Options) { o.KeptBytes = 10 * minLineSize })
}

func TestALogThatWasReadOnceOutlivesASuddenDeletion(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.newPod("head", "node", Once)
		p.print("the job is done\n")
		p.report()
		w.pass(time.Minute)
		p.report()
		w.pass(time.Hour)
		if requests := w.count(&w.requests); requests != 1 {
			w.Errorf("it was read %d times", requests)
		}
		p.vanish()
		w.pass(time.Second)
		p.check("the job is done\n", gap, end)
	}, withoutExport)
}
