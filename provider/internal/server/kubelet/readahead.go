package kubelet

import (
	"bytes"
	"io"
	"sync"
)

const (
	// readAheadLimit is what a ReverseProxy writes at once.
	readAheadLimit = 32 << 10
	readAheadStep  = 4 << 10
)

// readAhead reads ahead while its reader is busy. A kubelet sends each line of a log by itself,
// and passing lines on one by one costs both farnode and the host a system call each.
// It never waits for more, so a lone line is not delayed.
type readAhead struct {
	source io.ReadCloser

	// changed is signalled when held or err changes, and its lock guards both.
	changed *sync.Cond
	held    bytes.Buffer
	err     error
}

func newReadAhead(source io.ReadCloser) io.ReadCloser {
	r := &readAhead{source: source, changed: sync.NewCond(&sync.Mutex{})}
	go r.fill()
	return r
}

func (r *readAhead) fill() {
	step := make([]byte, readAheadStep)
	for {
		n, err := r.source.Read(step)
		if !r.add(step[:n], err) {
			return
		}
	}
}

// add waits for room, and reports whether more may follow.
func (r *readAhead) add(data []byte, err error) bool {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	// The last data never waits, so that Close does not block.
	for err == nil && r.mustWaitFor(len(data)) {
		r.changed.Wait()
	}
	if r.err == nil {
		r.held.Write(data)
		r.err = err
	}
	r.changed.Broadcast()
	return r.err == nil
}

func (r *readAhead) mustWaitFor(size int) bool {
	return r.err == nil && r.held.Len()+size > readAheadLimit
}

func (r *readAhead) Read(p []byte) (int, error) {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	for r.held.Len() == 0 && r.err == nil {
		r.changed.Wait()
	}
	if r.held.Len() == 0 {
		return 0, r.err
	}
	r.changed.Broadcast()
	return r.held.Read(p)
}

func (r *readAhead) Close() error {
	r.add(nil, io.ErrClosedPipe)
	return r.source.Close()
}
