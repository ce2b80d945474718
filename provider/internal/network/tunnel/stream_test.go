package tunnel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// pause is mostly short, and at times long enough for a stream to yield its credit.
func pause(random *rand.Rand) {
	switch random.IntN(40) {
	case 0:
		time.Sleep(time.Duration(random.Int64N(int64(3 * pingInterval))))
	case 1, 2, 3, 4:
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
	}
}

// transfer sends random bytes in one direction. Only a stream that is reset may fail, and none may end cleanly with bytes missing.
func transfer(t *testing.T, from, to *Stream, seed uint64, mayFail bool) {
	writer, reader := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	sent := noise()[writer.IntN(1<<20):][:writer.IntN(1<<writer.IntN(22))]
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for rest := sent; len(rest) > 0; pause(writer) {
			count, err := from.Write(rest[:min(len(rest), 1+writer.IntN(1<<writer.IntN(19)))])
			if err != nil {
				return
			}
			rest = rest[count:]
		}
		from.CloseWrite()
	})
	missing := sent
	_, err := to.WriteTo(writerFunc(func(data []byte) (int, error) {
		if !bytes.HasPrefix(missing, data) {
			t.Errorf("stream %d has other bytes at %d", to.id, len(sent)-len(missing))
			return 0, io.ErrShortWrite
		}
		missing = missing[len(data):]
		pause(reader)
		return len(data), nil
	}))
	if err == nil && len(missing) > 0 {
		t.Errorf("stream %d ended cleanly with %d bytes missing", to.id, len(missing))
	}
	if err != nil && !mayFail {
		t.Errorf("stream %d failed: %v", to.id, err)
	}
}

func TestConcurrentStreamsArriveWholeAndLeaveNothingBehind(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				p := newPair(t, time.Duration(seed*seed)*10*time.Millisecond)
				var streams sync.WaitGroup
				for range 100 {
					opener, acceptor := p.relay, p.farnode
					if random.IntN(2) == 0 {
						opener, acceptor = acceptor, opener
					}
					near, err := opener.Open(nil)
					if err != nil {
						t.Fatal(err)
					}
					far := <-acceptor.accepted
					there, back, isReset := random.Uint64(), random.Uint64(), random.IntN(5) == 0
					if isReset {
						defer time.AfterFunc(time.Duration(random.IntN(500))*time.Millisecond, near.Close).Stop()
					}
					streams.Go(func() {
						var directions sync.WaitGroup
						directions.Go(func() { transfer(t, near, far, there, isReset) })
						transfer(t, far, near, back, isReset)
						directions.Wait()
						near.Close()
						far.Close()
					})
				}
				defer time.AfterFunc(time.Hour, func() { p.relay.Close(errors.New("the streams are stuck")) }).Stop()
				streams.Wait()
				p.checkEmpty(t)
			})
		})
	}
}

func TestEitherEndMayHalfCloseAndGoOnReading(t *testing.T) {
	for _, openerFirst := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			p := newPair(t, 50*time.Millisecond)
			first, second := p.open(t)
			if !openerFirst {
				first, second = second, first
			}
			sendAll(first, "question")
			if got, err := readAll(second); got != "question" || err != nil {
				t.Errorf("got %q and %v", got, err)
			}
			time.Sleep(time.Minute)
			sendAll(second, "answer")
			second.Close()
			if got, err := readAll(first); got != "answer" || err != nil {
				t.Errorf("got %q and %v", got, err)
			}
			first.Close()
			p.checkEmpty(t)
		})
	}
}

func TestAResetFollowsTheDataBeforeItAndWakesASender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, 50*time.Millisecond)
		near, far := p.open(t)
		_, _ = io.WriteString(far, "half")
		far.Close()
		if _, err := near.Write(noise()); !errors.Is(err, ErrReset) {
			t.Errorf("the sender got %v", err)
		}
		if got, err := readAll(near); got != "half" || !errors.Is(err, ErrReset) {
			t.Errorf("the reader got %q and %v", got, err)
		}
		near.Close()
		p.checkEmpty(t)
	})
}

func TestAStalledReaderHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = 50 * time.Millisecond
		p := newPair(t, roundTrip)
		flooded, stalled := p.open(t)
		go flood(flooded)
		time.Sleep(time.Minute)

		began := time.Now()
		near, _ := p.relay.Open(nil)
		sendAll(near, "ping")
		far := <-p.farnode.accepted
		request, _ := readAll(far)
		sendAll(far, request)
		if got, err := readAll(near); got != "ping" || err != nil || time.Since(began) != roundTrip {
			t.Errorf("got %q and %v after %s, want the echo after one round trip", got, err, time.Since(began))
		}
		if _, buffered, _ := stalled.sizes(); buffered != minWindow {
			t.Errorf("the stalled stream holds %d bytes", buffered)
		}
	})
}

func TestABusyWindowGrowsInAFewRoundTripsAndAnIdleOneIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = 50 * time.Millisecond
		p := newPair(t, roundTrip)
		near, far := p.open(t)
		go func() { _, _ = far.WriteTo(io.Discard) }()
		for range 2 {
			began := time.Now()
			if _, err := near.Write(noise()); err != nil {
				t.Fatal(err)
			}
			// With its first window, it would take 256.
			if took := time.Since(began) / roundTrip; took > 8 || p.farnode.lent() == 0 {
				t.Errorf("4 MiB took %d round trips, with %d bytes lent", took, p.farnode.lent())
			}
			time.Sleep(5 * pingInterval)
			if lent := p.farnode.lent(); lent != 0 {
				t.Errorf("an idle stream keeps %d bytes", lent)
			}
		}
	})
}

func TestATrickleBorrowsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, 0)
		near, far := p.open(t)
		go func() { _, _ = far.WriteTo(io.Discard) }()
		for range 100 {
			_, _ = near.Write(noise()[:1000])
			time.Sleep(300 * time.Millisecond)
			if lent := p.farnode.lent(); lent != 0 {
				t.Fatalf("it has borrowed %d bytes", lent)
			}
		}
	})
}

func TestBusyStreamsShareTheBudgetHoweverLateTheyCome(t *testing.T) {
	var b budget
	var windows []int
	for range 20 {
		windows = append(windows, minWindow)
		for range 10 {
			for i, window := range windows {
				windows[i] = b.resize(window, window*growth, 0)
				if b.lent > budgetSize || windows[i] > maxWindow {
					t.Fatalf("%d bytes are lent, and one window is %d", b.lent, windows[i])
				}
			}
		}
		for i, window := range windows {
			if fair := min(maxWindow, budgetSize/len(windows)); window < fair/4 {
				t.Fatalf("stream %d of %d has %d bytes, and an equal share is %d", i, len(windows), window, fair)
			}
		}
	}
	for _, window := range windows {
		b.resize(window, minWindow, 0)
	}
	if b.lent != 0 || b.borrowers != 0 {
		t.Errorf("%d bytes stay lent to %d streams", b.lent, b.borrowers)
	}
}

func TestAWindowNeverShrinksBelowWhatWasPromised(t *testing.T) {
	var b budget
	if got := b.resize(b.resize(minWindow, 1<<20, 0), minWindow, 1<<19); got != 1<<19 {
		t.Errorf("the window is %d", got)
	}
}
