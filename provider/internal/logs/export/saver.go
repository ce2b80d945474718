package export

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"
)

const (
	saveInterval = 5 * time.Second
	// After manyLines, the positions are stored at the next tick, so that a crash repeats little of a loud log.
	manyLines = 10_000
	saveTick  = time.Second
	// saveRate, in bytes a second, bounds what the positions of many containers add to the host's etcd.
	saveRate = 32 << 10
)

// saver keeps the acknowledged positions on the host. Only one goroutine at a time uses it, but for problem.
type saver struct {
	queue   *queue
	host    Host
	problem *problem
	log     logrus.FieldLogger

	// stored is the count of changes that the host has. tried and size are those of the last attempt.
	stored uint64
	tried  time.Time
	size   int
}

// load opens the queue, unless ctx ends first.
func (s *saver) load(ctx context.Context) bool {
	for failures := 1; ; failures++ {
		reading, cancel := context.WithTimeout(ctx, requestTimeout)
		data, err := s.host.Positions(reading)
		cancel()
		if ctx.Err() != nil {
			return false
		}
		s.problem.set(err)
		if err == nil {
			stored, err := decodePositions(data)
			if err != nil {
				s.log.WithError(err).Warn("the stored positions of exported logs cannot be read, so each log is sent from its start")
			}
			s.queue.restore(stored)
			return true
		}
		sleep(ctx, retryDelay(failures, 0))
	}
}

func (s *saver) run(ctx context.Context) {
	for sleep(ctx, saveTick) {
		if isDue(s.queue.countChanges()-s.stored, time.Since(s.tried), s.size, s.problem.get() != "") {
			s.save(ctx)
		}
	}
}

// isDue decides by the changes that the host lacks, and by the age, the size and the outcome of the last attempt.
func isDue(changes uint64, age time.Duration, size int, failed bool) bool {
	isAffordable := age >= time.Duration(size)*time.Second/saveRate
	isUrgent := changes >= manyLines && !failed
	isTime := isUrgent || age >= saveInterval
	return changes > 0 && isAffordable && isTime
}

func (s *saver) save(ctx context.Context) {
	all, changes := s.queue.snapshot()
	if changes == s.stored {
		return
	}
	data, leftOut := all.encode(maxPositionsSize)
	writing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := s.host.StorePositions(writing, data)
	if err != nil && ctx.Err() != nil {
		return
	}
	s.tried, s.size = time.Now(), len(data)
	// Even after a failure: a missing right must not keep every finished copy on the remote.
	s.queue.markSaved(changes)
	switch {
	case err != nil:
		err = fmt.Errorf("a restart would send lines again: %w", err)
	case leftOut > 0:
		s.stored = changes
		err = errors.New("a restart would send lines again: the node has more logs than a ConfigMap has room for positions; delete finished pods")
	default:
		s.stored = changes
	}
	s.problem.set(err)
}
