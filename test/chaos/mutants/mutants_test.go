package mutants

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachMutantStillAppliesOnceAndParses(t *testing.T) {
	for _, m := range All {
		t.Run(m.Name, func(t *testing.T) {
			if _, err := m.Apply("../../.."); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAnOutdatedMutantIsReported(t *testing.T) {
	root := t.TempDir()
	path := Mutant{File: "a.go"}.Path(root)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("package a\n\nvar x, y, z = 1, 2, 2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		file string
		edit Edit
		want string
	}{
		{"moved.go", Edit{"1", "0"}, "no such file"},
		{"a.go", Edit{"3", "0"}, "0 times"},
		{"a.go", Edit{"2", "0"}, "2 times"},
		{"a.go", Edit{"1", "1"}, "as it was"},
		{"a.go", Edit{"1", "("}, "does not parse"},
	} {
		_, err := Mutant{File: c.file, Edits: []Edit{c.edit}}.Apply(root)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("the edit %v of %s gives %v, want an error with %q", c.edit, c.file, err, c.want)
		}
	}
}
