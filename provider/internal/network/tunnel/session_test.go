package tunnel

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStreamOutlastsHoursOfIdleness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := newPair(t, 50*time.Millisecond).open(t)
		time.Sleep(3 * time.Hour)
		sendAll(near, "still here")
		if got, err := readAll(far); got != "still here" || err != nil {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

func TestBothEndsNoticeATunnelThatDiesWithoutClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, 50*time.Millisecond)
		near, far := p.open(t)
		p.link.dead.Store(true)
		began := time.Now()
		for _, stream := range []*Stream{near, far} {
			_, err := readAll(stream)
			inTime := time.Since(began) <= SilenceTimeout+2*pingInterval && time.Since(began) >= SilenceTimeout-pingInterval
			if !errors.Is(err, ErrSilent) || !inTime {
				t.Errorf("got %v after %s", err, time.Since(began))
			}
		}
	})
}

func TestATunnelThatClosesIsNoCleanEndOfAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, 0)
		near, far := p.open(t)
		_, _ = io.WriteString(near, "half")
		p.relay.Close(ErrClosed)
		if got, err := readAll(far); got != "half" || !errors.Is(err, ErrClosed) {
			t.Errorf("got %q and %v", got, err)
		}
		if _, err := p.farnode.Open(nil); !errors.Is(err, ErrClosed) {
			t.Errorf("a new stream gets %v", err)
		}
	})
}

// fed returns farnode's end of a session, once it has read these frames from a relay that the test plays.
func fed(t *testing.T, frames ...[]byte) (farnode end, relay *link) {
	a, relay := newLinks(0)
	farnode = startEnd(t, a, Farnode)
	_, _ = relay.Write(slices.Concat(frames...))
	synctest.Wait()
	return farnode, relay
}

var brokenRules = map[string][][]byte{
	"an unknown type":            {encode(99, 2, 0)},
	"a frame that is too large":  {frame{frameData, 2, maxPayload + 1}.appendTo(nil)},
	"a size on a ping":           {encode(framePing, 0, 1)},
	"a number of farnode's":      {encode(frameOpen, 1, 0)},
	"a number twice":             {encode(frameOpen, 2, 0), encode(frameOpen, 2, 0)},
	"a long purpose":             {encode(frameOpen, 2, maxRelayPurpose+1)},
	"data past the window":       {encode(frameOpen, 2, 0), encode(frameData, 2, minWindow), encode(frameData, 2, 1)},
	"data after the end":         {encode(frameOpen, 2, 0), encode(frameEnd, 2, 0), encode(frameData, 2, 1)},
	"data on yielded credit":     {encode(frameOpen, 2, 0), encode(frameYield, 2, minWindow), encode(frameData, 2, 1)},
	"a yield of what it has not": {encode(frameOpen, 2, 0), encode(frameYield, 2, minWindow+1)},
	"credit past any window":     {encode(frameOpen, 2, 0), encode(frameCredit, 2, maxWindow)},
}

func TestAPeerThatBreaksARuleLosesItsTunnel(t *testing.T) {
	for name, frames := range brokenRules {
		synctest.Test(t, func(t *testing.T) {
			if farnode, _ := fed(t, frames...); !errors.Is(context.Cause(farnode.ctx), errProtocol) {
				t.Errorf("%s: the session's cause is %v", name, context.Cause(farnode.ctx))
			}
		})
	}
}

func TestOneByteFramesTakeNoMoreMemoryThanLargeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		farnode, _ := fed(t, encode(frameOpen, 2, 0), slices.Repeat(encode(frameData, 2, 1), minWindow))
		if _, buffered, chunks := (<-farnode.accepted).sizes(); buffered != minWindow || chunks > minWindow/chunkSize+1 {
			t.Errorf("%d bytes lie in %d chunks", buffered, chunks)
		}
	})
}

func TestAStreamPastTheLimitIsResetAndTheOthersStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var frames [][]byte
		for i := range uint64(MaxStreams + 1) {
			frames = append(frames, encode(frameOpen, 2+2*i, 0))
		}
		farnode, relay := fed(t, frames...)
		if got, _, err := readFrame(relay, make([]byte, maxPayload)); got != (frame{frameReset, 2 + 2*MaxStreams, 0}) {
			t.Errorf("the answer is %v and %v", got, err)
		}
		if _, err := farnode.Open(nil); !errors.Is(err, ErrTooManyStreams) || farnode.countStreams() != MaxStreams {
			t.Errorf("with %d streams, one more gets %v", farnode.countStreams(), err)
		}
		(<-farnode.accepted).Close()
		if _, err := farnode.Open(nil); err != nil {
			t.Errorf("after one has closed, a stream gets %v", err)
		}
	})
}

func TestAStreamThatReusesANumberStillCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		farnode, relay := fed(t, encode(frameOpen, 2, 0))
		first := <-farnode.accepted
		first.Close()
		_, _ = relay.Write(encode(frameOpen, 2, 0))
		<-farnode.accepted
		first.Close()
		if count := farnode.countStreams(); count != 1 {
			t.Errorf("the session counts %d streams", count)
		}
	})
}

func TestReadersThatStallWhileBusyHoldNoMoreThanTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 12
		p := newPair(t, 10*time.Millisecond)
		var stalled []*Stream
		for range count {
			near, far := p.open(t)
			stalled = append(stalled, far)
			go flood(near)
			room := 2 << 20
			_, _ = far.WriteTo(writerFunc(func(data []byte) (int, error) {
				if room -= len(data); room < 0 {
					return 0, io.ErrShortWrite
				}
				return len(data), nil
			}))
		}
		time.Sleep(time.Minute)
		held := 0
		for _, stream := range stalled {
			_, buffered, _ := stream.sizes()
			held += buffered
		}
		if held < budgetSize/2 || held > count*minWindow+budgetSize {
			t.Errorf("they hold %d bytes, of a budget of %d", held, budgetSize)
		}
	})
}
