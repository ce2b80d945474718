package node

import (
	"fmt"
	"sync"
	"time"
)

// silenceShownFor outlasts the longest watch, so that the condition stays for as long as watches keep going silent.
const silenceShownFor = time.Minute

// SilentWatchMessage says that a watch on the host went silent, and what to do.
func SilentWatchMessage(resource string) string {
	return fmt.Sprintf("a watch of %s on the host went silent and was opened again, so changes there arrived late; "+
		"if that recurs, look for a proxy before the host's API server that buffers responses", resource)
}

// hostSilence remembers that watches on the host have gone silent.
type hostSilence struct {
	// mu guards both fields.
	mu sync.Mutex
	// resource is the first of a run of silences, so that the rest do not rewrite the Node.
	resource string
	until    time.Time
}

func (s *hostSilence) note(resource string, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.Before(s.until) {
		s.resource = resource
	}
	s.until = now.Add(silenceShownFor)
}

// problem is what the condition HostWatchesCurrent says, or "".
func (s *hostSilence) problem(now time.Time) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.Before(s.until) {
		return ""
	}
	return SilentWatchMessage(s.resource)
}
