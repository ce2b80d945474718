package keep

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/logs"
)

var epoch = time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)

// fixture is a store that leads.
type fixture struct {
	*Store
	t       testing.TB
	options Options
	stop    func()
}

func newFixture(t testing.TB, perContainer, total int64) *fixture {
	return lead(t, Options{Dir: t.TempDir(), Node: "east", PerContainer: perContainer, Total: total})
}

func lead(t testing.TB, o Options, edits ...func(*Store)) *fixture {
	t.Helper()
	store, err := New(o)
	check(t, err)
	for _, edit := range edits {
		edit(store)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { defer close(done); store.Lead(ctx, func() error { return nil }) }()
	f := &fixture{Store: store, t: t, options: o, stop: func() { cancel(); <-done }}
	t.Cleanup(f.stop)
	f.await("the store to be ready", store.Ready)
	return f
}

// restart returns the next leader.
func (f *fixture) restart() *fixture {
	f.stop()
	return lead(f.t, f.options)
}

func (f *fixture) await(what string, holds func() bool) {
	f.t.Helper()
	err := wait.PollUntilContextTimeout(f.t.Context(), time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		f.t.Fatalf("timed out waiting for %s", what)
	}
}

func runOf(pod types.UID, restarts int32) logs.Run {
	return logs.Run{Pod: pod, Container: "main", Restarts: restarts}
}

// write writes a batch whose lines are a second apart, and go on from the run's position.
func (f *fixture) write(batch logs.Batch, lines ...string) {
	f.t.Helper()
	batch.Position = f.Progress(batch.Run).Position
	for _, text := range lines {
		line := logs.Line{Time: epoch, Text: []byte(text)}
		if !batch.Position.IsZero() {
			line.Time = time.Unix(1, batch.Position.Latest).UTC()
		}
		batch.Lines, batch.Position = append(batch.Lines, line), batch.Position.Next(line)
	}
	check(f.t, f.Write(f.t.Context(), batch))
}

// numbered returns lines of 100 bytes.
func numbered(from, to int) (lines []string) {
	for n := from; n < to; n++ {
		lines = append(lines, fmt.Sprintf("%099d\n", n))
	}
	return lines
}

func (f *fixture) print(run logs.Run, options corev1.PodLogOptions) string {
	f.t.Helper()
	log, err := f.Open(run)
	check(f.t, err)
	defer log.Close()
	var out strings.Builder
	check(f.t, log.Print(&out, &options))
	return out.String()
}

func (f *fixture) expect(run logs.Run, want ...string) {
	f.t.Helper()
	if got := f.print(run, corev1.PodLogOptions{}); got != strings.Join(want, "") {
		f.t.Errorf("%v: got %.400q, want %.400q", run, got, want)
	}
}

// expectEnd checks that a log is the notice that it is cut and then the end of all, and returns the size of that end.
func (f *fixture) expectEnd(run logs.Run, all ...string) int {
	f.t.Helper()
	end, isCut := strings.CutPrefix(f.print(run, corev1.PodLogOptions{}), noticeCut)
	if !isCut || !strings.HasSuffix(strings.Join(all, ""), end) {
		f.t.Errorf("%v is not a cut end of what was written: %.300q", run, end)
	}
	return len(end)
}

// files returns the paths in the store's directory, and the room that they take.
func (f *fixture) files() (paths []string, room int64) {
	entries, err := os.ReadDir(f.dir)
	check(f.t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			paths, room = append(paths, f.dir+"/"+entry.Name()), room+(&segment{size: info.Size()}).room()
		}
	}
	return paths, room
}

func (f *fixture) awaitRoom(limit int64) {
	f.t.Helper()
	f.await(fmt.Sprintf("the files to take what the store counts, and at most %d bytes", limit), func() bool {
		_, room := f.files()
		return room <= limit && room == f.Metrics().Bytes
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
