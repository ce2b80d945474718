package filewatch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOnlySettledChangesAreRead(t *testing.T) {
	// Each word of polls is what the file holds at one poll. Contents that start with "bad" are rejected.
	for _, c := range []struct{ name, polls, read, reported string }{
		{"the first contents are read once", "a a a a", "a", ""},
		{"a change is read once", "a a b b b", "a b", ""},
		{"half of a save is never read", "a a half whole whole", "a whole", ""},
		{"a change that is undone at once is not read", "a a b a a", "a", ""},
		{"rejected contents are retried, and reported once", "bad bad bad bad", "bad bad bad", "bad"},
		{"another error is reported too", "bad1 bad1 bad2 bad2", "bad1 bad2", "bad1 bad2"},
		{"an error is reported again after a success", "bad bad a a bad bad", "bad a bad", "bad bad"},
		{"a return to the accepted contents ends the retries", "a a bad bad a a a", "a bad", "bad"},
		{"contents that changed while they were read are read again", "racing racing racing racing", "racing racing racing", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "config")
			var read, reported []string
			w := &Watcher{
				Files:   func() []string { return []string{file} },
				OnError: func(err error) { reported = append(reported, err.Error()) },
				OnChange: func(context.Context) error {
					text := Read(file)[0]
					read = append(read, text)
					if text == "racing" {
						write(t, file, "other")
					}
					if strings.HasPrefix(text, "bad") {
						return errors.New(text)
					}
					return nil
				},
			}
			for text := range strings.FieldsSeq(c.polls) {
				write(t, file, text)
				w.poll(t.Context())
			}
			if strings.Join(read, " ") != c.read || strings.Join(reported, " ") != c.reported {
				t.Errorf("read %q and reported %q, want %q and %q", read, reported, c.read, c.reported)
			}
		})
	}
}

func TestRetriesAreSlowerThanPolls(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 7*time.Second)
		defer cancel()
		start := time.Now()
		var calls []time.Duration
		(&Watcher{
			Files: func() []string { return []string{missing} },
			OnChange: func(context.Context) error {
				calls = append(calls, time.Since(start))
				return os.ErrNotExist
			},
		}).Run(ctx)
		if want := []time.Duration{2 * time.Second, 4 * time.Second, 6 * time.Second}; !slices.Equal(calls, want) {
			t.Errorf("called at %v, want %v", calls, want)
		}
	})
}
