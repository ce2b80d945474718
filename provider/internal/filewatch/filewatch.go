// Package filewatch notices when the contents of a few small files change.
//
// It reads them on a timer, which works on any file system and for any way of
// replacing a file, such as the swap of symbolic links in a ConfigMap volume.
package filewatch

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval  = time.Second
	retryInterval = 2 * time.Second
)

// Read returns the contents of each file. One that cannot be read counts as
// empty, since whoever parses it can better say what is wrong.
func Read(files ...string) []string {
	contents := make([]string, len(files))
	for i, file := range files {
		data, _ := os.ReadFile(filepath.Clean(file))
		contents[i] = string(data)
	}
	return contents
}

// Watcher calls a function when files have changed.
type Watcher struct {
	// Files is called for each poll, because one file may name the others.
	Files func() []string
	// OnChange is called when two polls in a row have found the same new
	// contents, so that half of a save is not taken for the whole. The contents
	// at the start count as new. It is called again for as long as it fails.
	OnChange func(context.Context) error
	// OnError gets each error of OnChange that differs from the one before. It may be nil.
	OnError func(error)

	previous, accepted []string
	retrying           bool
	lastError          string
}

// Run polls until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	// The only error is that of ctx.
	_ = wait.DelayFunc(w.delay).Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		w.poll(ctx)
		return false, nil
	})
}

func (w *Watcher) delay() time.Duration {
	if w.retrying {
		return retryInterval
	}
	return pollInterval
}

func (w *Watcher) poll(ctx context.Context) {
	current := Read(w.Files()...)
	settled := slices.Equal(current, w.previous)
	w.previous = current
	w.retrying = false
	if !settled || slices.Equal(current, w.accepted) {
		return
	}
	if err := w.OnChange(ctx); err != nil {
		w.retrying = true
		w.report(ctx, err)
		return
	}
	w.lastError = ""
	w.accepted = current
	// If the files changed meanwhile, nobody knows which contents OnChange read.
	if !slices.Equal(current, Read(w.Files()...)) {
		w.accepted = nil
	}
}

func (w *Watcher) report(ctx context.Context, err error) {
	if w.OnError == nil || ctx.Err() != nil {
		return
	}
	if err.Error() != w.lastError {
		w.lastError = err.Error()
		w.OnError(err)
	}
}
