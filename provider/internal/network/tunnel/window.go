package tunnel

import (
	"sync"
	"time"
)

const (
	// MaxStreams bounds the streams of one session, of both directions together.
	MaxStreams = 4096
	// MaxBuffered bounds the bytes that one end of a session has received and not passed on.
	MaxBuffered = MaxStreams*minWindow + budgetSize
	// MaxMemory adds what else a full session holds. Each stream has two chunks that are partly filled,
	// a frame that waits for the tunnel, its idle buffer, and about 18 KiB of stacks and state.
	MaxMemory = MaxBuffered + MaxStreams*(2*chunkSize+maxPayload+idleBuffer+18<<10)

	// minWindow is every stream's own, and about what TCP sends at first.
	minWindow = 16 << 10
	// maxWindow fills a link of 1 Gbit/s with a round trip of 100 ms.
	maxWindow = 16 << 20
	// budgetSize is what all streams together may borrow on top of minWindow.
	budgetSize = 48 << 20
	growth     = 8
	// busyWithin is how soon a stream must use half of its window for that to grow.
	busyWithin = time.Second
)

// budget lends out the room by which windows exceed minWindow.
type budget struct {
	mu              sync.Mutex
	lent, borrowers int
}

// resize returns the new size of a window. It is as near to wanted as is fair, and no less than floor,
// which is what the other end has been promised already.
func (b *budget) resize(window, wanted, floor int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	free := budgetSize - b.lent
	// Nobody gets the last of it, so stalled streams cannot leave the next one with nothing.
	size := min(wanted, maxWindow, window+free/2)
	if free < budgetSize/4 {
		size = min(size, minWindow+budgetSize/(2*b.borrowers))
	}
	size = max(size, floor, minWindow)

	b.lent += size - window
	if window > minWindow {
		b.borrowers--
	}
	if size > minWindow {
		b.borrowers++
	}
	return size
}

// chunkSize makes a whole chunk 4 KiB. Go would round a byte more up by a fifth.
const chunkSize = 4<<10 - 8

type chunk struct {
	bytes [chunkSize]byte
	used  int
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// appendChunks fills the last chunk first, so that many tiny frames take no more memory than one large one.
func appendChunks(list []*chunk, data []byte) []*chunk {
	for len(data) > 0 {
		if len(list) == 0 || list[len(list)-1].used == chunkSize {
			fresh := chunks.Get().(*chunk)
			fresh.used = 0
			list = append(list, fresh)
		}
		last := list[len(list)-1]
		copied := copy(last.bytes[last.used:], data)
		last.used += copied
		data = data[copied:]
	}
	return list
}
