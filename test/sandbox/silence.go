package sandbox

import (
	"net/http"
	"sync/atomic"
)

// Silence makes the open watches that match deliver nothing more and never end, as behind a proxy
// that has hung. It returns how many there were. New watches work.
func (l *Link) Silence(match func(Object) bool) (silenced int) {
	for key := range l.watches.Range {
		if stream := key.(*watchStream); match(stream.object) {
			stream.silent.Store(true)
			silenced++
		}
	}
	return silenced
}

func (l *Link) serveWatch(w http.ResponseWriter, e *Exchange) {
	stream := &watchStream{ResponseWriter: w, object: e.Object}
	l.watches.Store(stream, nil)
	defer l.watches.Delete(stream)
	e.finish(stream)
	if stream.silent.Load() {
		<-e.Request.Context().Done()
	}
}

type watchStream struct {
	http.ResponseWriter
	object Object
	silent atomic.Bool
}

func (s *watchStream) Write(p []byte) (int, error) {
	if s.silent.Load() {
		return len(p), nil
	}
	return s.ResponseWriter.Write(p)
}

// Unwrap lets the proxy flush.
func (s *watchStream) Unwrap() http.ResponseWriter { return s.ResponseWriter }
