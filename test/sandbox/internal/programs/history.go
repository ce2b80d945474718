package programs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNoHistory says that the checkout lacks a commit, as a shallow clone or an unpacked archive does.
var ErrNoHistory = errors.New("the checkout lacks that commit; clone the repository whole, or run git fetch --unshallow")

// FarnodeAt returns a directory with the tree of one of the repository's commits, and with bin/farnode built from it.
func (s *Store) FarnodeAt(commit string) (string, error) {
	return s.Cached("farnode-"+commit, "building farnode "+commit, func(dir string) error {
		if _, err := s.output(s.git("cat-file", "-e", commit+"^{commit}")); err != nil {
			return fmt.Errorf("%w: %w", ErrNoHistory, err)
		}
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		archive := filepath.Join(dir, "tree.tar")
		for _, cmd := range []*exec.Cmd{
			s.git("archive", "--output", archive, commit),
			exec.Command("tar", "-xf", archive, "-C", dir),
			goCommand(dir, "build", "-o", "bin/farnode", "-buildvcs=false", "-tags=grpcnotrace", "-ldflags=-s -w", "./cmd/farnode"),
		} {
			if _, err := s.output(cmd); err != nil {
				return err
			}
		}
		return os.Remove(archive)
	})
}

// git also works in a checkout that another user owns, as when the tests run under sudo.
func (s *Store) git(args ...string) *exec.Cmd {
	return exec.Command("git", append([]string{"-c", "safe.directory=" + s.Repository, "-C", s.Repository}, args...)...)
}
