package follow

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// story is a container that writes while all around it fails at random.
type story struct {
	*world
	pod     *pod
	random  *rand.Rand
	rotates bool
	written []string
	stamp   time.Time
}

func (s *story) write() {
	for range 1 + s.random.IntN(30) {
		at, text := s.stamp, fmt.Sprint(len(s.written), " ")
		switch s.random.IntN(6) {
		case 0, 1:
		case 2:
			at = s.now().Add(-time.Duration(s.random.Int64N(int64(time.Second))))
		default:
			at = s.now().Add(time.Duration(len(s.written)))
		}
		// A line that keeps an old timestamp would be one that the clock was set back for.
		if s.now().Sub(at) > time.Second {
			at = s.now()
		}
		if s.random.IntN(40) == 0 {
			text += strings.Repeat("\xff", s.random.IntN(5*recordSize))
		}
		s.stamp, s.written = at, append(s.written, text+"\n")
		s.pod.printAt(at, text+"\n")
	}
}

func (s *story) happen() {
	faults := []error{io.EOF, errReset, errStall}
	budget, fault := s.random.IntN(1<<s.random.IntN(17)), faults[s.random.IntN(len(faults))]
	switch s.random.IntN(12) {
	case 0:
		s.breakStreams(budget, fault)
	case 1:
		s.locked(func() { s.onOpen = func(opened *stream) { opened.budget, opened.fault, s.onOpen = budget, fault, nil } })
	case 2:
		isDown := s.random.IntN(3) == 0
		s.locked(func() {
			if s.answer = nil; isDown {
				s.answer = func(string) error { return errReset }
			}
		})
	case 3:
		s.export.setFull(s.random.IntN(2) == 0)
	case 4:
		s.setLimit(s.random.IntN(3))
	case 5:
		s.stop()
		s.startReaders()
		s.pod.report()
	case 6:
		if s.rotates {
			s.pod.rotate()
		}
	default:
		s.write()
	}
	s.pass(time.Duration(s.random.Int64N(int64(time.Millisecond) << s.random.IntN(15))))
}

// checkMarked wants the lines in order and once each, with a gap wherever some are missing.
func (s *story) checkMarked(got []string) {
	s.Helper()
	rest, isMarked := append(slices.Clone(s.written), end), false
	for _, line := range got {
		if line == gap {
			isMarked = true
			continue
		}
		skipped := slices.Index(rest, line)
		// A line that was cut off in a file which has since been rotated comes in part.
		if isPart := !strings.HasSuffix(line, "\n") && line != end; isPart {
			skipped = slices.IndexFunc(rest, func(whole string) bool { return strings.HasPrefix(whole, line) })
		}
		if skipped < 0 || skipped > 0 && !isMarked {
			s.Fatalf("%s follows %d unmarked lines, or is out of place", abridged([]string{line}), skipped)
		}
		if isMarked = false; rest[skipped] == line {
			skipped++
		}
		rest = rest[skipped:]
	}
	if len(rest) > 0 {
		s.Fatal("the log has not ended")
	}
}

func TestEveryLineArrivesOnceOrLiesInAMarkedGap(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := &story{world: w, random: rand.New(rand.NewPCG(seed, 0)), rotates: seed%2 == 1, written: []string{"first\n"}}
				w.skew = time.Duration(s.random.Int64N(int64(48*time.Hour))) - 24*time.Hour
				s.pod = w.followedPod("a")
				for range 60 {
					s.happen()
				}
				s.pod.end()
				w.locked(func() { w.answer = nil })
				w.export.setFull(false)
				w.pass(2 * maxRetry)
				if !s.rotates {
					s.pod.check(append(s.written, end)...)
				}
				s.checkMarked(w.keep.of(s.pod.run(0)))
				s.checkMarked(w.export.of(s.pod.run(0)))
			})
		})
	}
}
