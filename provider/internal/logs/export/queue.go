package export

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
)

// What may wait in memory, in the bytes that record.size counts. Each bound can be passed by one batch.
const (
	// A run with no more than quietSize waiting is quiet. It is sent first, and has the room that loud ones cannot take.
	quietSize = 16 << 10
	// loudShare is what one run may have waiting while the receiver works.
	loudShare    = 2 << 20
	loudCapacity = 16 << 20
	capacity     = 20 << 20
)

var (
	errFull   = errors.New("the receiver of logs is failing, and the queue for it is full")
	errClosed = errors.New("the export of logs is not running")
)

// queue holds the lines that the receiver has yet to acknowledge, and the progress of each run. It is the logs.Sink.
type queue struct {
	gauge prometheus.Gauge
	// arrived wakes the sender.
	arrived chan struct{}

	// mu guards all below, and every run.
	mu   sync.Mutex
	pods map[types.UID][]*run
	// waiting are the runs that have chunks, in the order of their turns. Their pods may have been dropped.
	waiting []*run
	size    int
	// open is true from when the stored positions are known until the export stops.
	open bool
	// failing says that the last request got no acknowledgement.
	failing bool
	// roomChanged is closed and replaced to wake the writers.
	roomChanged chan struct{}
	// changes counts the changes to what must be stored, and saved is its value at the last attempt to store them.
	changes, saved uint64
}

type run struct {
	logs.Run
	// taken is the last checkpoint that was written, and acknowledged the last that the receiver has all lines up to.
	taken, acknowledged checkpoint
	// changed is the queue's changes when acknowledged last moved.
	changed uint64
	chunks  []chunk
	size    int
}

type checkpoint struct {
	position logs.Position
	ended    bool
}

// chunk is a copy of one batch.
type chunk struct {
	part
	checkpoint
	size int
}

func newQueue(gauge prometheus.Gauge) *queue {
	return &queue{gauge: gauge, arrived: make(chan struct{}, 1), pods: map[types.UID][]*run{}, roomChanged: make(chan struct{})}
}

// Ready is false only when waiting for room is useless. A receiver that is merely slow holds the loud runs back in Write.
func (q *queue) Ready() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	isStuck := q.failing && q.size >= loudCapacity
	return q.open && !isStuck
}

// Progress calls a run settled once its end has been offered to the host too. Its copy may then go,
// and a new leader that did not know of the end would mark a gap.
func (q *queue) Progress(id logs.Run) logs.Progress {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.find(id)
	if r == nil {
		return logs.Progress{}
	}
	return logs.Progress{Position: r.taken.position, Ended: r.taken.ended, Settled: r.acknowledged.ended && r.changed <= q.saved}
}

func (q *queue) find(id logs.Run) *run {
	runs := q.pods[id.Pod]
	if at := slices.IndexFunc(runs, func(r *run) bool { return r.Run == id }); at >= 0 {
		return runs[at]
	}
	return nil
}

// Write implements logs.Sink.
func (q *queue) Write(ctx context.Context, batch logs.Batch) error {
	size := sizeOf(batch)
	for {
		roomChanged, err := q.offer(batch, size)
		if roomChanged == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-roomChanged:
		}
	}
}

// offer takes a batch, or fails, or returns what to wait for.
func (q *queue) offer(batch logs.Batch, size int) (<-chan struct{}, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r, isNew := q.find(batch.Run), false
	if r == nil {
		r, isNew = &run{Run: batch.Run}, true
	}
	switch fits := hasRoom(q.size, r.size, size, q.failing); {
	case !q.open:
		return nil, errClosed
	case !fits && q.failing:
		return nil, errFull
	case !fits:
		return q.roomChanged, nil
	}
	if isNew {
		q.pods[r.Pod] = append(q.pods[r.Pod], r)
	}
	r.taken = checkpoint{batch.Position, batch.End}
	if size == 0 && len(r.chunks) == 0 {
		q.advance(r, r.taken, 1)
		return nil, nil
	}
	if len(r.chunks) == 0 {
		q.waiting = append(q.waiting, r)
	}
	r.chunks = append(r.chunks, chunk{partOf(batch), r.taken, size})
	q.resize(r, size)
	select {
	case q.arrived <- struct{}{}:
	default:
	}
	return nil, nil
}

// hasRoom decides on a batch, given what waits in all and of its run. While the receiver fails, a run may pass its share,
// since what is in memory outlasts the remote's rotation.
func hasRoom(all, ofRun, batch int, failing bool) bool {
	if batch == 0 {
		return true
	}
	if ofRun+batch <= quietSize {
		return all < capacity
	}
	withinShare := failing || ofRun < loudShare
	return withinShare && all < loudCapacity
}

func (q *queue) resize(r *run, by int) {
	r.size += by
	q.size += by
	q.gauge.Set(float64(q.size))
}

// advance counts each line as a change, since a crash would repeat that many.
func (q *queue) advance(r *run, to checkpoint, lines int) {
	if r.acknowledged != to {
		q.changes += uint64(max(lines, 1))
		r.acknowledged, r.changed = to, q.changes
	}
}

// Pods implements logs.Sink.
func (q *queue) Pods() []types.UID {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.pods))
}

// Drop implements logs.Sink.
func (q *queue) Drop(pod types.UID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, known := q.pods[pod]; known {
		delete(q.pods, pod)
		q.changes++
	}
}

func (q *queue) setFailing(failing bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failing != failing {
		q.failing = failing
		q.wakeWriters()
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = false
	q.gauge.Set(0)
	q.wakeWriters()
}

func (q *queue) wakeWriters() {
	close(q.roomChanged)
	q.roomChanged = make(chan struct{})
}
