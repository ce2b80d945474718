package follow

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/internal/logs"
)

const stamp = "2026-01-01T00:00:00.000000001+02:00 "

func TestLinesAreTheSameHoweverTheStreamIsCut(t *testing.T) {
	stream := stamp + "a b\n" + stamp + "\n" + "no stamp\n" + "9999-01-01T00:00:00.000000000Z too late\n" + stamp + stamp + "rest"
	want := []string{`2026 +0200 "a b\n"`, `2026 +0200 "\n"`, `0001 +0000 "no stamp\n"`,
		`0001 +0000 "9999-01-01T00:00:00.000000000Z too late\n"`, `2026 +0200 "` + stamp + `rest"`}
	for size := 1; size <= len(stream); size++ {
		var (
			s   splitter
			got []string
		)
		add := func(line logs.Line) {
			got = append(got, fmt.Sprintf("%s %q", line.Time.Format("2006 -0700"), line.Text))
		}
		for chunk := range slices.Chunk([]byte(stream), size) {
			for _, line := range s.split(chunk, nil) {
				add(line)
			}
			clear(chunk)
		}
		if add(s.rest()); !slices.Equal(got, want) {
			t.Fatalf("in chunks of %d: got %q", size, got)
		}
	}
}

func TestAKubeletsErrorIsNoLine(t *testing.T) {
	const noInstance, removed = "failed to create fsnotify watcher: too many open files", "rpc error: code = NotFound desc = no container"
	for _, c := range []struct {
		rest    string
		follows bool
		text    string
		err     error
	}{
		{noInstance, true, "", errInotify},
		{`failed to watch directory "/var/log/pods/a": no space left on device`, true, "", errInotify},
		{stamp + "50%" + noInstance, true, "50%", errInotify},
		{stamp + noInstance, false, noInstance, nil},
		{removed, true, "", nil},
		{stamp + "bye" + removed, true, "bye", nil},
		{"unable to retrieve container logs for containerd://a", true, "", errKubelet},
		{stamp + "bye", true, "bye", nil},
	} {
		if line, err := withoutError(parseLine([]byte(c.rest)), c.follows); string(line.Text) != c.text || !errors.Is(err, c.err) {
			t.Errorf("%q: got %q and %v", c.rest, line.Text, err)
		}
	}
	if !isInotifyError(parseLine([]byte(noInstance+"\n"))) || isInotifyError(parseLine([]byte(stamp+noInstance+"\n"))) {
		t.Error("only a line with no timestamp is the kubelet's")
	}
}

func BenchmarkLines(b *testing.B) {
	chunk := bytes.Repeat([]byte("2026-01-01T00:00:00.000000001Z "+string(bytes.Repeat([]byte{'x'}, 96))+"\n"), largeBuffer/128)
	b.SetBytes(int64(len(chunk)))
	var (
		s        splitter
		lines    []logs.Line
		position logs.Position
	)
	for b.Loop() {
		lines = s.split(chunk, lines[:0])
		for _, line := range lines {
			position = position.Next(line)
		}
	}
}
