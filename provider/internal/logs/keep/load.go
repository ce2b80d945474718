package keep

import (
	"bufio"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
)

// load reads the directory, and changes nothing. Even with an error it returns an index, of what could be read.
func load(dir string, now time.Time) (*index, error) {
	// The time tells this leader from one whose first file is still on its way.
	x := &index{generation: now.UnixMilli(), pods: map[types.UID][]*run{}}
	files, failure := listFiles(dir)
	var segments []*segment
	for id, found := range files {
		slices.SortFunc(found, inWrittenOrder)
		x.generation = max(x.generation, found[len(found)-1].generation+1)
		r, err := loadRun(dir, id, found)
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		for _, g := range found {
			if !slices.Contains(r.segments, g) {
				x.toDelete = append(x.toDelete, g.fileName)
			}
		}
		if len(r.segments) > 0 {
			x.add(r)
			segments = append(segments, r.segments...)
		}
	}
	slices.SortFunc(segments, func(a, b *segment) int { return a.written.Compare(b.written) })
	for _, g := range slices.DeleteFunc(segments, (*segment).isMarker) {
		g.age = x.byAge.PushBack(g)
		x.used += g.room()
	}
	for pod := range x.pods {
		x.forgetSuperseded(pod)
	}
	return x, failure
}

func listFiles(dir string) (map[logs.Run][]*segment, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	files := map[logs.Run][]*segment{}
	for _, entry := range entries {
		name, isOurs := parseName(entry.Name())
		if !isOurs || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			g := &segment{fileName: name, written: info.ModTime()}
			if !g.isMarker() {
				g.size = info.Size()
			}
			files[name.run] = append(files[name.run], g)
		}
	}
	return files, err
}

// inWrittenOrder puts a marker before the segment that took its place, as their kinds sort that way.
func inWrittenOrder(a, b *segment) int {
	return cmp.Or(cmp.Compare(a.generation, b.generation), cmp.Compare(a.offset, b.offset), cmp.Compare(a.kind, b.kind))
}

// loadRun finds the last whole batch among a run's files. What follows that is read from the remote again.
func loadRun(dir string, id logs.Run, files []*segment) (*run, error) {
	r := &run{id: id}
	for i, g := range slices.Backward(files) {
		if g.isMarker() {
			r.segments, r.ended = []*segment{g}, g.kind == kindEndedMarker
			break
		}
		if err := r.scan(filepath.Join(dir, g.String()), g); err != nil {
			return nil, err
		}
		if g.size > 0 {
			r.segments = leadingTo(g, files[:i])
			break
		}
	}
	return r, nil
}

// scan ends a segment with its last whole batch, and takes the run's progress from that.
func (r *run) scan(path string, g *segment) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	g.size = 0
	var f frame
	for reader, read := bufio.NewReader(file), int64(0); ; {
		if f, err = readFrame(reader, f); endsFrames(err) {
			return nil
		} else if err != nil {
			return err
		}
		read += int64(len(f))
		if f.flags()&flagCommit != 0 {
			g.size, r.position, r.ended = read, f.position(), f.flags()&flagEnd != 0
		}
	}
}

// leadingTo returns the segments that lead up to last with no hole, and last. Each ends where the next begins,
// whatever a crash or a deposed leader has added to it.
func leadingTo(last *segment, earlier []*segment) []*segment {
	row := []*segment{last}
	for _, g := range slices.Backward(earlier) {
		if next := row[len(row)-1]; g.offset < next.offset && g.end() >= next.offset {
			g.size = next.offset - g.offset
			row = append(row, g)
		}
	}
	slices.Reverse(row)
	return row
}
