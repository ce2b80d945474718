package kubelet

import (
	"bytes"
	"io"
	"sync"
)

const (
	// gatherLimit is what a ReverseProxy writes at once.
	gatherLimit = 32 << 10
	gatherStep  = 4 << 10
)

// gatherer reads ahead while its reader is busy. A kubelet sends each line of a log by itself,
// and passing lines on one by one costs both farnode and the host a system call each.
// It never waits for more, so a lone line is not delayed.
type gatherer struct {
	source io.ReadCloser

	changed *sync.Cond
	held    bytes.Buffer
	err     error
}

func gather(source io.ReadCloser) io.ReadCloser {
	g := &gatherer{source: source, changed: sync.NewCond(&sync.Mutex{})}
	go func() {
		for step := make([]byte, gatherStep); ; {
			n, err := source.Read(step)
			if !g.add(step[:n], err) {
				return
			}
		}
	}()
	return g
}

// add waits for room, and reports whether more may follow.
func (g *gatherer) add(data []byte, err error) bool {
	g.changed.L.Lock()
	defer g.changed.L.Unlock()
	for err == nil && g.err == nil && g.held.Len()+len(data) > gatherLimit {
		g.changed.Wait()
	}
	if g.err == nil {
		g.held.Write(data)
		g.err = err
	}
	g.changed.Broadcast()
	return g.err == nil
}

func (g *gatherer) Read(p []byte) (int, error) {
	g.changed.L.Lock()
	defer g.changed.L.Unlock()
	for g.held.Len() == 0 && g.err == nil {
		g.changed.Wait()
	}
	if g.held.Len() == 0 {
		return 0, g.err
	}
	g.changed.Broadcast()
	return g.held.Read(p)
}

func (g *gatherer) Close() error {
	g.add(nil, io.ErrClosedPipe)
	return g.source.Close()
}
