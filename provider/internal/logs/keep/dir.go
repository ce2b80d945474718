package keep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

const (
	// format names the directory of this stored format, beside which a later one would have its own.
	format = "v1"

	dirMode, fileMode = 0o700, 0o600
)

var formatName = regexp.MustCompile(`^v\d+$`)

// ScratchDir returns a directory of this user's own in the temporary one, which others may write to as well.
func ScratchDir() (string, error) {
	dir := filepath.Join(os.TempDir(), "farnode-"+strconv.Itoa(os.Geteuid()))
	switch err := os.Mkdir(dir, dirMode); {
	case err == nil, isFull(err):
		return dir, nil
	case !errors.Is(err, fs.ErrExist):
		return "", err
	}
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", dir)
	}
	return dir, os.Chmod(dir, dirMode) // Only its owner may.
}

// probe finds out whether a file can be made in dir.
func probe(dir string) error {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// otherFormats returns the directories beside dir that another release of farnode has made.
func otherFormats(dir string) (others []string) {
	parent := filepath.Dir(dir)
	entries, _ := os.ReadDir(parent) // Reading dir itself reports the error.
	for _, entry := range entries {
		if entry.Name() != format && formatName.MatchString(entry.Name()) {
			others = append(others, filepath.Join(parent, entry.Name()))
		}
	}
	return others
}

// writeFile writes data at an offset. At 0 it makes the file, which must be new. A failure leaves none of data behind.
func writeFile(path string, data []byte, offset int64) error {
	flags := os.O_WRONLY
	if offset == 0 {
		flags |= os.O_CREATE | os.O_EXCL
	}
	file, err := os.OpenFile(path, flags, fileMode)
	// A cleaner of temporary files may have taken the directory.
	if offset == 0 && errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), dirMode) == nil {
		file, err = os.OpenFile(path, flags, fileMode)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	if err = errors.Join(err, file.Close()); err == nil {
		return nil
	}
	// This only frees room. No reader takes what a failure leaves.
	if offset == 0 {
		_ = os.Remove(path)
	} else {
		_ = os.Truncate(path, offset)
	}
	return err
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// withoutPath leaves out which file failed, so that one cause always reads the same.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
