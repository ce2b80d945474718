package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/farnode/farnode/provider/plugin"
)

// Installation is a plugin on its way into a directory.
type Installation struct {
	Dir, Name string
	Data      []byte
	// Replace lets it take the place of a file with other content.
	Replace  bool
	Compiled []plugin.Plugin
}

// Install writes the plugin's file, unless farnode would then fail to read the directory.
func Install(i Installation) (Entry, error) {
	path := filepath.Join(i.Dir, i.Name+".yaml")
	if isModule(i.Data) {
		path = filepath.Join(i.Dir, i.Name+wasmExtension)
	}
	entries, err := parse(path, i.Data)
	if err != nil {
		return Entry{}, err
	}
	if len(entries) == 0 {
		return Entry{}, fmt.Errorf("the file for plugin %q holds only comments", i.Name)
	}
	for _, entry := range entries {
		if entry.Name != i.Name {
			return Entry{}, fmt.Errorf("the file for plugin %q holds plugin %q", i.Name, entry.Name)
		}
	}
	old, err := os.ReadFile(path)
	differs := err == nil && !bytes.Equal(old, i.Data)
	if differs && !i.Replace {
		return Entry{}, fmt.Errorf("%s has other content; --force replaces it", path)
	}
	if err := os.MkdirAll(i.Dir, 0o755); err != nil {
		return Entry{}, err
	}
	others, err := readDir(i.Dir, path)
	if err != nil {
		return Entry{}, err
	}
	if _, err := assemble(i.Compiled, append(others, entries...)); err != nil {
		return Entry{}, err
	}
	return entries[0], writeAtomically(path, i.Data)
}

// writeAtomically keeps a farnode that starts meanwhile from reading half of the file.
func writeAtomically(path string, data []byte) error {
	hidden, err := os.CreateTemp(filepath.Dir(path), ".install")
	if err != nil {
		return err
	}
	defer os.Remove(hidden.Name())
	_, err = hidden.Write(data)
	// farnode's image runs as another user than the one who installs.
	if err := cmp.Or(err, hidden.Chmod(0o644), hidden.Close()); err != nil {
		return err
	}
	return os.Rename(hidden.Name(), path)
}
