// Package programs finds, installs and builds the pinned programs that the sandbox runs.
package programs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A Store keeps programs in a cache directory. Several processes may share one.
type Store struct {
	// Cache is where everything is put.
	Cache string
	// Repository is the root of the farnode checkout.
	Repository string
	// Run runs a command that may need to download.
	Run func(*exec.Cmd) error
}

// Open returns the store in $FARNODE_CACHE, or else in the user's cache directory.
func Open() (*Store, error) {
	cache := os.Getenv("FARNODE_CACHE")
	if cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("set FARNODE_CACHE to a directory: %w", err)
		}
		cache = filepath.Join(base, "farnode")
	}
	cache, err := filepath.Abs(cache)
	if err != nil {
		return nil, err
	}
	repository, err := findRepository()
	if err != nil {
		return nil, err
	}
	return &Store{Cache: cache, Repository: repository, Run: (*exec.Cmd).Run}, os.MkdirAll(cache, 0o755)
}

func findRepository() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test/tools/etcd/go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory must be inside the farnode repository")
}

// Cached returns the path of a cache entry, and first calls create if the entry is not complete.
// The entry is made in place, since a conda environment cannot be moved.
func (s *Store) Cached(name, doing string, create func(path string) error) (string, error) {
	path := filepath.Join(s.Cache, name)
	complete := func() bool {
		_, missingMark := os.Stat(path + ".complete")
		_, missing := os.Stat(path)
		return missingMark == nil && missing == nil
	}
	if complete() {
		return path, nil
	}
	return path, s.locked(name, func() error {
		if complete() {
			return nil
		}
		if err := errors.Join(os.RemoveAll(path+".complete"), os.RemoveAll(path)); err != nil {
			return err
		}
		if err := Announce(doing, func() error { return create(path) }); err != nil {
			return err
		}
		return os.WriteFile(path+".complete", nil, 0o644)
	})
}

func (s *Store) locked(name string, work func() error) error {
	lock, err := os.Create(filepath.Join(s.Cache, name+".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return work()
}

// Announce runs a long step, and says so when it starts, every half minute, and when it is done.
func Announce(doing string, step func() error) error {
	start, result := time.Now(), make(chan error)
	fmt.Fprintf(os.Stderr, "sandbox: %s\n", doing)
	go func() { result <- step() }()
	for {
		select {
		case <-time.After(30 * time.Second):
			fmt.Fprintf(os.Stderr, "sandbox: still %s (%s)\n", doing, time.Since(start).Round(time.Second))
		case err := <-result:
			if err != nil {
				return fmt.Errorf("%s: %w", doing, err)
			}
			fmt.Fprintf(os.Stderr, "sandbox: done %s (%s)\n", doing, time.Since(start).Round(time.Second))
			return nil
		}
	}
}

func (s *Store) output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := s.Run(cmd); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}
