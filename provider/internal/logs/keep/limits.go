package keep

import (
	"time"

	"github.com/farnode/farnode/provider/internal/logs"
)

const (
	// segmentsPerContainer sets how much of a log goes at once.
	segmentsPerContainer = 8
	// freeAgainAfter keeps a disk that something else is filling from costing every log at once.
	freeAgainAfter = 10 * time.Second
)

// dropReason is a value of a metric's label.
type dropReason string

const (
	overContainer dropReason = "container_limit"
	overTotal     dropReason = "total_limit"
	diskFull      dropReason = "disk_full"
	writeFailed   dropReason = "write_error"
)

func (s *Store) segmentSize() int64 { return s.perContainer / segmentsPerContainer }

// holdLimits applies the limits to all that was loaded, as they may have been lowered. The caller holds mu.
func (s *Store) holdLimits(x *index) {
	for _, runs := range x.pods {
		for _, r := range runs {
			s.holdContainerLimit(x, r.id)
		}
	}
	s.holdTotal(x)
}

// holdContainerLimit takes from the previous run first, but leaves it half the limit: its end says why it failed.
func (s *Store) holdContainerLimit(x *index, id logs.Run) {
	id.Restarts = x.newest(id.Pod, id.Container)
	current := x.find(id)
	id.Restarts--
	previous := x.find(id)
	if previous == nil {
		previous = &run{}
	}
	for current.room()+previous.room() > s.perContainer {
		switch {
		case previous.room() > s.perContainer/2 && len(previous.segments) > 1:
			s.dropped[overContainer] += x.dropFirst(previous)
		case len(current.segments) > 1:
			s.dropped[overContainer] += x.dropFirst(current)
		case previous.room() > 0:
			s.dropped[overContainer] += x.dropFirst(previous)
		default:
			return
		}
	}
}

func (s *Store) holdTotal(x *index) {
	for x.used > max(s.total, 0) {
		s.dropped[overTotal] += x.dropOldest()
	}
}

// free deletes the oldest segments to make room for size bytes on a full disk.
func (s *Store) free(x *index, size int) {
	s.locked(func() {
		for want := max(x.used-int64(size)-2*blockSize, 0); x.used > want; {
			s.dropped[diskFull] += x.dropOldest()
		}
	})
	s.tidy(x)
}
