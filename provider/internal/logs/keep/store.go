package keep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/metrics"
)

var errNotLeading = errors.New("this replica does not lead, or has yet to read the kept logs")

// Options configure a [Store].
type Options struct {
	// Dir may be shared with other nodes and programs.
	Dir, Node string
	// PerContainer bounds the bytes of a container's two runs together, and Total those of all.
	PerContainer, Total int64
}

// Store holds the logs of one node. It is a [logs.Sink] while [Store.Lead] runs.
type Store struct {
	dir                 string
	perContainer, total int64
	writeFile           func(path string, data []byte, offset int64) error
	now                 func() time.Time

	// turn is held by whoever changes files. It is a channel so that a loud container waits in line, and can give up.
	// It guards buffer and freedInVain.
	turn        chan struct{}
	buffer      []byte
	freedInVain time.Time
	// dropping wakes Lead to delete the files of pods that have gone.
	dropping chan struct{}
	served   atomic.Int64

	// mu guards the rest and all in index. It is never held while the disk is used, so that a slow one holds up only writers.
	mu sync.Mutex
	// index is nil unless this replica leads.
	index   *index
	problem error
	dropped map[dropReason]int64
}

var _ logs.Sink = (*Store)(nil)

// New returns an error if files cannot be made in the directory. A disk that is only full is none, since that passes.
func New(o Options) (*Store, error) {
	if !filepath.IsLocal(o.Node) || filepath.Base(o.Node) != o.Node {
		return nil, fmt.Errorf("%q is not a node's name", o.Node)
	}
	s := &Store{
		dir: filepath.Join(o.Dir, "farnode-logs", o.Node, format), perContainer: o.PerContainer, total: o.Total,
		writeFile: writeFile, now: time.Now,
		turn: make(chan struct{}, 1), buffer: make([]byte, maxFrame), dropping: make(chan struct{}, 1),
		dropped: map[dropReason]int64{overContainer: 0, overTotal: 0, diskFull: 0, writeFailed: 0},
	}
	if err := probe(s.dir); err != nil && !isFull(err) {
		return nil, fmt.Errorf("cannot write in %s: %w", o.Dir, withoutPath(err))
	}
	return s, nil
}

// Lead reads what earlier leaders wrote, and then lets the store be used until ctx ends.
// No file is changed while checkLease returns an error.
func (s *Store) Lead(ctx context.Context, checkLease func() error) {
	if s.takeTurn(ctx) != nil {
		return
	}
	x, err := load(s.dir, s.now())
	x.checkLease = func() error { return errors.Join(ctx.Err(), checkLease()) }
	s.locked(func() {
		s.index = x
		s.setProblem(err)
		s.holdLimits(x)
	})
	s.endTurn()
	defer s.locked(func() {
		// The next leadership may have begun already.
		if s.index == x {
			s.index = nil
		}
	})
	for s.takeTurn(ctx) == nil {
		s.tidy(x)
		s.endTurn()
		select {
		case <-s.dropping:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) takeTurn(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) endTurn() { <-s.turn }

func (s *Store) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// tidy makes the directory agree with the index. What it cannot delete, the next leader finds.
func (s *Store) tidy(x *index) {
	if x.checkLease() != nil {
		return
	}
	var toMark, toDelete []fileName
	s.locked(func() { toMark, toDelete, x.toMark, x.toDelete = x.toMark, x.toDelete, nil, nil })
	for _, name := range toMark {
		_ = s.writeFile(s.path(name), nil, 0) // Without it, the next leader only does not know that there was a log.
	}
	for _, name := range toDelete {
		_ = os.Remove(s.path(name))
	}
}

func (s *Store) path(name fileName) string { return filepath.Join(s.dir, name.String()) }

func (s *Store) leading() *index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index
}

// Ready is part of [logs.Sink].
func (s *Store) Ready() bool {
	x := s.leading()
	return x != nil && x.checkLease() == nil
}

// Progress is part of [logs.Sink].
func (s *Store) Progress(id logs.Run) logs.Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return logs.Progress{}
	}
	if r := s.index.find(id); r != nil {
		return logs.Progress{Position: r.position, Ended: r.ended, Settled: r.ended}
	}
	unwanted := s.index.isSuperseded(id)
	return logs.Progress{Ended: unwanted, Settled: unwanted}
}

// Pods is part of [logs.Sink].
func (s *Store) Pods() []types.UID {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return nil
	}
	return slices.Collect(maps.Keys(s.index.pods))
}

// Drop is part of [logs.Sink]. The files go a moment later.
func (s *Store) Drop(pod types.UID) {
	s.locked(func() {
		if s.index != nil {
			s.index.forget(pod, func(*run) bool { return true })
		}
	})
	select {
	case s.dropping <- struct{}{}:
	default:
	}
}

// Problem says why the last use of the disk failed, or is nil if it did not.
func (s *Store) Problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem
}

func (s *Store) setProblem(err error) {
	s.problem = nil
	if err != nil {
		s.problem = fmt.Errorf("cannot use %s: %w", s.dir, withoutPath(err))
	}
}

// OtherFormats returns the node's directories that are in a format which this release does not know. They are left alone.
func (s *Store) OtherFormats() []string { return otherFormats(s.dir) }

// Metrics returns the store's figures.
func (s *Store) Metrics() metrics.LogStore {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := metrics.LogStore{Writable: s.problem == nil, Served: s.served.Load(), Dropped: map[string]int64{}}
	for reason, size := range s.dropped {
		m.Dropped[string(reason)] = size
	}
	if s.index != nil {
		m.Bytes = s.index.used
	}
	return m
}
