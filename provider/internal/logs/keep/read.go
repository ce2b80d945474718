package keep

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/logs"
)

// Log is a run's log as it was when it was opened. Nothing that is dropped afterwards changes it.
type Log struct {
	files []*os.File
	sizes []int64
	// cut says that its beginning is missing, and lost that its end is.
	cut, lost, ended bool
	// written is the time for a notice in a log with no line.
	written, opened time.Time
}

// Open opens a run that [Store.Find] returned. The caller closes it.
func (s *Store) Open(id logs.Run) (*Log, error) {
	l := &Log{opened: s.now(), written: s.now()}
	segments, found := s.snapshot(id, l)
	if !found {
		return nil, errors.New("the log is no longer kept")
	}
	if len(segments) > 0 {
		l.cut, l.written = segments[0].offset > 0, segments[len(segments)-1].written
	}
	// From the newest, since the oldest may be dropped at any moment.
	for _, g := range slices.Backward(segments) {
		file, err := os.Open(s.path(g.fileName))
		if errors.Is(err, fs.ErrNotExist) {
			l.cut = true
			break
		} else if err != nil {
			l.Close()
			return nil, fmt.Errorf("cannot read the kept log: %w", withoutPath(err))
		}
		l.files, l.sizes = append(l.files, file), append(l.sizes, g.size)
	}
	slices.Reverse(l.files)
	slices.Reverse(l.sizes)
	s.served.Add(1)
	return l, nil
}

// snapshot copies a run's segments, and notes in l how it ends.
func (s *Store) snapshot(id logs.Run, l *Log) (segments []segment, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return nil, false
	}
	r := s.index.find(id)
	if r == nil {
		return nil, false
	}
	l.lost, l.ended = r.lost, r.ended
	for _, g := range r.segments {
		segments = append(segments, *g)
	}
	return segments, true
}

// Close closes the log's files.
func (l *Log) Close() {
	for _, file := range l.files {
		_ = file.Close() // It was only read.
	}
}

// Print writes the log as a kubelet would, with a notice wherever lines are missing from what was asked for.
// It never follows. Its only errors are those of w.
func (l *Log) Print(w io.Writer, options *corev1.PodLogOptions) error {
	p := newPrinter(w, options, l.opened, l.written)
	lines, isCut := l.survey()
	if options.TailLines != nil {
		if *options.TailLines == 0 {
			return nil
		}
		p.skip = lines - *options.TailLines
	}
	p.missing(flagIf(isCut, flagCut))
	for f := range l.frames() {
		p.missing(f.flags() &^ flagCut)
		for line := range f.records() {
			p.line(line)
		}
		if p.isDone() {
			break
		}
	}
	p.missing(flagIf(l.lost, flagLost))
	return p.finish(l.ended)
}

// survey counts the lines, and finds out whether the beginning is missing, which any frame may say.
func (l *Log) survey() (lines int64, isCut bool) {
	isCut = l.cut
	for f := range l.frames() {
		isCut = isCut || f.flags()&flagCut != 0
		for range f.records() {
			lines++
		}
	}
	return lines, isCut
}

// frames yields an empty frame with flagLost for the rest of a segment that cannot be read.
func (l *Log) frames() iter.Seq[frame] {
	return func(yield func(frame) bool) {
		var f frame
		for i, file := range l.files {
			reader := bufio.NewReader(io.NewSectionReader(file, 0, l.sizes[i]))
			for left := l.sizes[i]; left > 0; left -= int64(len(f)) {
				var err error
				if f, err = readFrame(reader, f); err != nil {
					f, left = make(frame, frameHeader).seal(flagLost, logs.Position{}), 0
				}
				if !yield(f) {
					return
				}
			}
		}
	}
}
