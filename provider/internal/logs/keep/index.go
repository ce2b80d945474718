package keep

import (
	"container/list"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
)

// blockSize is what a file's size is rounded up to, since that is how a volume or an emptyDir fills.
const blockSize = 4 << 10

// index is what one leader knows of the directory. Changing it uses no disk.
type index struct {
	generation int64
	checkLease func() error

	pods map[types.UID][]*run
	// byAge holds every *segment that takes room, from the one that was written longest ago.
	byAge list.List
	used  int64
	// toMark and toDelete are the empty files to make, and the files to delete, for the directory to agree.
	toMark, toDelete []fileName
}

type run struct {
	id logs.Run
	// segments follow each other with no hole. If all were dropped, one empty marker stands for them.
	segments []*segment
	position logs.Position
	ended    bool
	// lost says that lines after the last segment could not be written.
	lost bool
}

type segment struct {
	fileName
	size    int64
	written time.Time
	// age is its place in byAge. A marker has none.
	age *list.Element
	// closed keeps it from growing after a write has failed, perhaps because somebody deleted it.
	closed bool
}

func (g *segment) isMarker() bool { return g.kind != kindSegment }

func (g *segment) end() int64 { return g.offset + g.size }

func (g *segment) room() int64 { return (g.size + blockSize - 1) / blockSize * blockSize }

func (r *run) room() (sum int64) {
	for _, g := range r.segments {
		sum += g.room()
	}
	return sum
}

func (r *run) last() *segment {
	if len(r.segments) == 0 {
		return nil
	}
	return r.segments[len(r.segments)-1]
}

func (x *index) find(id logs.Run) *run {
	for _, r := range x.pods[id.Pod] {
		if r.id == id {
			return r
		}
	}
	return nil
}

// newest returns the highest restart count of a container's runs, or -1.
func (x *index) newest(pod types.UID, container string) int32 {
	newest := int32(-1)
	for _, r := range x.pods[pod] {
		if r.id.Container == container {
			newest = max(newest, r.id.Restarts)
		}
	}
	return newest
}

// isSuperseded reports whether a run is older than the previous one, and so can no longer be asked for.
func (x *index) isSuperseded(id logs.Run) bool {
	return id.Restarts < x.newest(id.Pod, id.Container)-1
}

func (x *index) add(r *run) {
	x.pods[r.id.Pod] = append(x.pods[r.id.Pod], r)
}

func (x *index) forgetSuperseded(pod types.UID) {
	superseded := map[*run]bool{}
	for _, r := range x.pods[pod] {
		superseded[r] = x.isSuperseded(r.id)
	}
	x.forget(pod, func(r *run) bool { return superseded[r] })
}

// forget removes those runs of a pod that match, and leaves no marker.
func (x *index) forget(pod types.UID, matches func(*run) bool) {
	x.pods[pod] = slices.DeleteFunc(x.pods[pod], func(r *run) bool {
		if !matches(r) {
			return false
		}
		for len(r.segments) > 0 {
			x.removeFirst(r)
		}
		return true
	})
	if len(x.pods[pod]) == 0 {
		delete(x.pods, pod)
	}
}

func (x *index) removeFirst(r *run) *segment {
	g := r.segments[0]
	r.segments = slices.Delete(r.segments, 0, 1)
	x.used -= g.room()
	if g.age != nil {
		x.byAge.Remove(g.age)
	}
	x.toDelete = append(x.toDelete, g.fileName)
	return g
}

// dropFirst removes a run's oldest segment, and returns its size. The last leaves a marker, which takes no room.
func (x *index) dropFirst(r *run) int64 {
	g := x.removeFirst(r)
	if len(r.segments) == 0 {
		name := fileName{run: r.id, generation: x.generation, offset: g.end(), kind: kindCutMarker}
		if r.ended {
			name.kind = kindEndedMarker
		}
		r.segments = []*segment{{fileName: name, written: g.written}}
		x.toMark = append(x.toMark, name)
	}
	return g.size
}

// dropOldest is dropFirst for the run with the oldest segment. It returns 0 if no segment is left.
func (x *index) dropOldest() int64 {
	oldest := x.byAge.Front()
	if oldest == nil {
		return 0
	}
	return x.dropFirst(x.find(oldest.Value.(*segment).run))
}

// grow notes bytes that were written to a segment, which may be new. That takes the place of a marker.
func (x *index) grow(r *run, g *segment, size int64, now time.Time) {
	if g != r.last() {
		if last := r.last(); last != nil && last.isMarker() {
			x.removeFirst(r)
		}
		r.segments = append(r.segments, g)
	}
	x.used -= g.room()
	g.size, g.written = g.size+size, now
	x.used += g.room()
	if g.age == nil {
		g.age = x.byAge.PushBack(g)
	}
	x.byAge.MoveToBack(g.age)
}
