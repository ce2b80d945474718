package keep

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
)

// The files in testdata are as a release stored them. They never change: another format gets others beside them.
func TestFormat1IsReadAndWritten(t *testing.T) {
	f := lead(t, Options{Dir: t.TempDir(), Node: "east", PerContainer: 64 << 10, Total: blockSize},
		func(s *Store) { s.now = func() time.Time { return epoch } })
	f.write(logs.Batch{Run: runOf("dropped", 0), End: true}, "gone\n")
	f.write(logs.Batch{Run: runOf("kept", 1), Cut: true}, "one\n", "\xff\n")
	last := logs.Line{Time: epoch.Add(time.Minute + 5).In(time.FixedZone("", -210*60)), Text: []byte("two")}
	position := logs.Position{Latest: 1, Lines: 2, Back: 3, Sum: 4}
	check(t, f.Write(t.Context(), logs.Batch{Run: runOf("kept", 1), Gap: true, End: true, Lines: []logs.Line{last}, Position: position}))
	written, _ := f.files()
	for _, path := range written {
		got, err := os.ReadFile(path)
		want, wantErr := os.ReadFile(filepath.Join("testdata", "v1", filepath.Base(path)))
		if err := errors.Join(err, wantErr); err != nil || !slices.Equal(got, want) {
			t.Errorf("format 1 has changed: %s holds %q, want %q: %v", filepath.Base(path), got, want, err)
		}
	}

	f.stop()
	check(t, os.RemoveAll(f.dir))
	check(t, os.CopyFS(f.dir, os.DirFS("testdata/v1")))
	f = f.restart()
	f.expect(runOf("dropped", 0), noticeCut)
	f.expect(runOf("kept", 1), noticeCut, "one\n\xff\n", noticeGap, "two")
	if got := f.print(runOf("kept", 1), corev1.PodLogOptions{Timestamps: true, TailLines: new(int64(1))}); got != "2026-01-01T23:35:00.000000005-03:30 two" {
		t.Errorf("got %q", got)
	}
	if got := f.Progress(runOf("kept", 1)); got != (logs.Progress{Position: position, Ended: true, Settled: true}) {
		t.Errorf("got %+v", got)
	}
}

func TestAfterACrashTheLogGoesOnFromItsLastWholeBatch(t *testing.T) {
	for name, tear := range map[string]func(data []byte) []byte{
		"in a header":  func(data []byte) []byte { return data[:5] },
		"in a line":    func(data []byte) []byte { return data[:len(data)-1] },
		"empty":        func([]byte) []byte { return nil },
		"zeros":        func(data []byte) []byte { return make([]byte, len(data)) },
		"a wrong byte": func(data []byte) []byte { data[len(data)-2]++; return data },
	} {
		t.Run(name, func(t *testing.T) {
			f, run := newFixture(t, 64<<10, 1<<30), runOf("a", 0)
			f.write(logs.Batch{Run: run}, "first\n")
			before := f.Progress(run)
			f.write(logs.Batch{Run: run, End: true}, numbered(0, 200)...) // This spans several segments.
			path := f.path(f.index.find(run).last().fileName)
			data, err := os.ReadFile(path)
			check(t, errors.Join(err, os.WriteFile(path, tear(data), fileMode)))

			f = f.restart()
			if got := f.Progress(run); got != before {
				t.Errorf("got %+v, want %+v", got, before)
			}
			f.write(logs.Batch{Run: run, End: true}, "again\n")
			f.restart().expect(run, "first\nagain\n")
		})
	}
}

func TestDamageInTheMiddleIsMarked(t *testing.T) {
	f, run := newFixture(t, 64<<10, 1<<30), runOf("a", 0)
	f.write(logs.Batch{Run: run}, "first\n")
	paths, _ := f.files()
	f = f.restart()
	f.write(logs.Batch{Run: run, End: true}, "second\n")
	check(t, os.WriteFile(paths[0], []byte(strings.Repeat("\xff", 100)), fileMode))
	f.restart().expect(run, noticeLost, "second\n")
}

func TestADeposedLeaderSpoilsNothing(t *testing.T) {
	old, run := newFixture(t, 64<<10, 1<<30), runOf("a", 0)
	old.write(logs.Batch{Run: run}, "both\n")
	// The next leader's clock is behind.
	next := lead(t, old.options, func(s *Store) { s.now = func() time.Time { return epoch } })
	next.write(logs.Batch{Run: run}, "new\n")
	old.write(logs.Batch{Run: run}, numbered(0, 200)...)
	next.write(logs.Batch{Run: run, End: true}, "newer\n")
	next.expect(run, "both\nnew\nnewer\n")
	next = next.restart()
	next.expect(run, "both\nnew\nnewer\n")
	next.await("what the old leader added to go", func() bool { paths, _ := next.files(); return len(paths) == 2 })
}

func TestOnlyALeaderWithItsLeaseChangesFiles(t *testing.T) {
	f := newFixture(t, 64<<10, 1<<30)
	f.write(logs.Batch{Run: runOf("a", 0), End: true}, "kept\n")
	f.stop()
	refuses := func(who string) {
		t.Helper()
		if err := f.Write(t.Context(), logs.Batch{Run: runOf("b", 0)}); f.Ready() || !errors.Is(err, errNotLeading) {
			t.Errorf("%s is ready, or its write gives %v", who, err)
		}
		f.Drop("a")
	}
	refuses("a standby")

	var lapsed atomic.Bool
	var leading sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	leading.Go(func() {
		f.Lead(ctx, func() error {
			if lapsed.Load() {
				return errors.New("the lease has ended")
			}
			return nil
		})
	})
	f.await("the store to be ready again", f.Ready)
	lapsed.Store(true)
	refuses("a leader whose lease has lapsed")
	check(t, f.takeTurn(ctx))
	f.tidy(f.leading())
	f.endTurn()
	cancel()
	leading.Wait()
	f.restart().expect(runOf("a", 0), "kept\n")
}

func TestOnlyTheStoresOwnFilesGoWithAPod(t *testing.T) {
	f := newFixture(t, 64<<10, 1<<30)
	west := lead(t, Options{Dir: f.options.Dir, Node: "west", PerContainer: 64 << 10, Total: 1 << 30})
	f.write(logs.Batch{Run: runOf("a", 0)}, "east\n")
	west.write(logs.Batch{Run: runOf("a", 0), End: true}, "west\n")
	check(t, filepath.WalkDir(filepath.Join(f.options.Dir, "farnode-logs"), func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return err
	}))
	later := filepath.Join(filepath.Dir(f.dir), "v2")
	others := []string{f.dir + "/notes.log", f.dir + "/a.main.00.1.0.log", f.dir + "/a.main.0.1.0.log/inside", later + "/a.main.0.1.0.log"}
	for _, path := range others {
		check(t, errors.Join(os.MkdirAll(filepath.Dir(path), dirMode), os.WriteFile(path, nil, fileMode)))
	}

	f = f.restart()
	if pods, formats := f.Pods(), f.OtherFormats(); !slices.Equal(pods, []types.UID{"a"}) || !slices.Equal(formats, []string{later}) {
		t.Errorf("the store has the pods %v, and reports the formats %v", pods, formats)
	}
	f.Drop("a")
	f.await("the pod's file to go", func() bool { paths, _ := f.files(); return len(paths) <= 3 })
	f.stop()
	for _, path := range others {
		_, err := os.Stat(path)
		check(t, err)
	}
	west.expect(runOf("a", 0), "west\n")
}

func TestNoNameLeadsOutOfTheDirectory(t *testing.T) {
	f := newFixture(t, 64<<10, 1<<30)
	for _, name := range []string{"", "..", "../x", "/x", "a/b"} {
		_, err := New(Options{Dir: f.options.Dir, Node: name})
		for _, err := range []error{
			err,
			f.Write(t.Context(), logs.Batch{Run: logs.Run{Pod: "a", Container: name}}),
			f.Write(t.Context(), logs.Batch{Run: runOf(types.UID(name), 0)}),
		} {
			if err == nil {
				t.Errorf("%q is taken as a name", name)
			}
		}
	}
}

func TestScratchSpaceIsPrivate(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	dir, err := ScratchDir()
	check(t, errors.Join(err, os.Remove(dir), os.Symlink(t.TempDir(), dir)))
	if _, err := ScratchDir(); err == nil {
		t.Error("a link is taken as scratch space")
	}
}

func TestLogsAreReadWhileTheyAreWrittenCutAndDropped(t *testing.T) {
	f := newFixture(t, 64<<10, 128<<10)
	var group sync.WaitGroup
	for n := range 4 {
		run := runOf(types.UID(strconv.Itoa(n)), 0)
		group.Go(func() {
			for i := range 40 {
				f.write(logs.Batch{Run: run}, numbered(i*50, i*50+50)...)
				got := strings.TrimSuffix(strings.TrimPrefix(f.print(run, corev1.PodLogOptions{}), noticeCut), noticeUnended)
				if want := strings.Join(numbered(i*50+50-len(got)/100, i*50+50), ""); got != want {
					t.Errorf("not the end of the log: %.300q", got)
				}
			}
			f.Drop(run.Pod)
		})
	}
	group.Wait()
	f.await("every file to go", func() bool { paths, _ := f.files(); return len(paths) == 0 })
}
