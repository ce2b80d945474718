package keep

import (
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
)

func TestAContainerKeepsTheEndsOfTwoRunsWithinItsLimit(t *testing.T) {
	const limit = 256 << 10
	f := newFixture(t, limit, 1<<30)
	lines := numbered(0, 5000)
	for restarts := range int32(3) {
		for part := range slices.Chunk(lines, 500) {
			f.write(logs.Batch{Run: runOf("a", restarts)}, part...)
			f.awaitRoom(limit)
		}
		f.write(logs.Batch{Run: runOf("a", restarts), End: true})
	}
	for _, restarts := range []int32{1, 2} {
		if size := f.expectEnd(runOf("a", restarts), lines...); size < limit/4 {
			t.Errorf("run %d has only %d bytes", restarts, size)
		}
	}
	f.write(logs.Batch{Run: runOf("a", 0)}, "late\n")
	if _, err := f.Open(runOf("a", 0)); err == nil || !f.Progress(runOf("a", 0)).Ended {
		t.Error("the run before the previous one is kept, or would be read again")
	}

	huge := strings.Repeat("x", 1<<20) + "end\n"
	f.write(logs.Batch{Run: runOf("b", 0), End: true}, huge)
	if size := f.expectEnd(runOf("b", 0), huge); size < limit/2 {
		t.Errorf("only %d bytes are left of a line that is longer than the limit", size)
	}

	f.options.PerContainer = limit / 2
	f = f.restart()
	f.awaitRoom(limit)
	f.expectEnd(runOf("a", 2), lines...)
}

func TestTheOldestLogGoesForTheTotalAndSaysSo(t *testing.T) {
	f := newFixture(t, 64<<10, 3*blockSize)
	f.write(logs.Batch{Run: runOf("talks", 0)}, "1\n")
	f.write(logs.Batch{Run: runOf("old", 0), End: true}, "old\n")
	f.write(logs.Batch{Run: runOf("quiet", 0)}, "1\n")
	f.write(logs.Batch{Run: runOf("talks", 0), End: true}, "2\n")
	f.write(logs.Batch{Run: runOf("new", 0), End: true}, "new\n")
	f.write(logs.Batch{Run: runOf("newer", 0), End: true}, "newer\n")
	if f.Progress(runOf("quiet", 0)).Position.IsZero() || f.Metrics().Dropped["total_limit"] == 0 {
		t.Error("a dropped run has lost its position, or is not counted")
	}
	for range 2 {
		f.awaitRoom(3 * blockSize)
		f.expect(runOf("talks", 0), "1\n2\n")
		f.expect(runOf("old", 0), noticeCut)
		f.expect(runOf("quiet", 0), noticeCut, noticeUnended)
		if !f.Progress(runOf("old", 0)).Ended {
			t.Error("a dropped run would be read again")
		}
		f = f.restart()
	}
	f.write(logs.Batch{Run: runOf("quiet", 0), End: true}, "2\n")
	f.restart().expect(runOf("quiet", 0), noticeCut, "2\n")
}

func TestAVolumeThatIsSmallerThanTheTotalKeepsTheNewest(t *testing.T) {
	f := newFixture(t, 1<<20, 1<<30)
	f.writeFile = func(path string, data []byte, offset int64) error {
		if _, room := f.files(); len(data) > 0 && room+int64(len(data)) > 8*blockSize {
			return &fs.PathError{Path: path, Err: syscall.ENOSPC}
		}
		return writeFile(path, data, offset)
	}
	for n := range 20 {
		f.write(logs.Batch{Run: runOf(types.UID(strconv.Itoa(n)), 0), End: true}, "line\n")
	}
	f.expect(runOf("0", 0), noticeCut)
	f.expect(runOf("16", 0), "line\n")
	f.expect(runOf("19", 0), "line\n")
	check(t, f.Problem())
}

func TestAFailingDiskLosesOnlyWhatItRefusesAndRecovers(t *testing.T) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EIO} {
		f := lead(t, Options{Dir: t.TempDir(), Node: "east", PerContainer: 1 << 20, Total: 1 << 30},
			func(s *Store) { s.now = func() time.Time { return epoch } })
		for n := range 10 {
			f.write(logs.Batch{Run: runOf(types.UID(strconv.Itoa(n)), 0)}, "before\n")
		}
		f.writeFile = func(path string, _ []byte, _ int64) error { return &fs.PathError{Path: path, Err: cause} }
		for range 10 {
			f.write(logs.Batch{Run: runOf("9", 0)}, "refused\n")
		}
		f.write(logs.Batch{Run: runOf("ends", 0), End: true}, "refused\n")
		if err := f.Problem(); err == nil || !strings.HasSuffix(err.Error(), f.dir+": "+cause.Error()) || f.Metrics().Writable {
			t.Errorf("the problem is %v", err)
		}
		if !f.Progress(runOf("ends", 0)).Settled {
			t.Error("a finished copy would wait for the disk")
		}
		f.expect(runOf("ends", 0), noticeLost)

		f.writeFile = writeFile
		f.write(logs.Batch{Run: runOf("9", 0), End: true}, "after\n")
		check(t, f.Problem())
		f.restart().expect(runOf("9", 0), "before\n", noticeLost, "after\n")
	}
}

func TestTheStoreGoesOnWhenItsDirectoryIsCleanedAway(t *testing.T) {
	f := newFixture(t, 1<<20, 1<<30)
	f.write(logs.Batch{Run: runOf("a", 0)}, "before\n")
	f.awaitRoom(blockSize)
	check(t, os.RemoveAll(f.options.Dir))
	f.write(logs.Batch{Run: runOf("a", 0), End: true}, "after\n")
	f.expect(runOf("a", 0), noticeCut, "after\n")
}

// BenchmarkWrite has one loud container among 1,000 quiet ones.
func BenchmarkWrite(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	f := newFixture(b, 4<<20, 1<<30)
	before := heap()
	for n := range 1000 {
		f.write(logs.Batch{Run: runOf(types.UID(strconv.Itoa(n)), 0)}, "quiet\n")
	}
	perContainer := (heap() - before) / 1000
	batch := logs.Batch{Run: runOf("loud", 0)}
	for _, text := range numbered(0, 640) {
		batch.Lines = append(batch.Lines, logs.Line{Time: epoch, Text: []byte(text)})
	}
	b.SetBytes(640 * 100)
	for b.Loop() {
		check(b, f.Write(b.Context(), batch))
	}
	b.ReportMetric(perContainer, "B/container")
}
