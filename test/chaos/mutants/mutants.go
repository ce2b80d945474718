// Package mutants lists ways to break one safeguard of farnode, each of which the chaos run must catch.
//
// A mutant is an edit of source text, which a change to farnode can outdate. So the list has a unit test
// that needs no cluster and no build.
package mutants

import (
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"github.com/farnode/farnode/test/chaos/check"
)

// A Mutant is farnode with one safeguard broken.
type Mutant struct {
	Name string
	// Faults is a regular expression for the faults that need the safeguard, and Count is what they must raise.
	Faults string
	Count  check.Count
	// Pool says that its run needs a pool.
	Pool bool
	// File is under provider/internal.
	File  string
	Edits []Edit
}

// An Edit replaces a text that the file has exactly once.
type Edit struct{ Old, New string }

// Path returns the mutant's file in the checkout at root.
func (m Mutant) Path(root string) string { return filepath.Join(root, "provider/internal", m.File) }

// Apply returns the broken source of the mutant's file, and leaves the checkout as it is.
func (m Mutant) Apply(root string) ([]byte, error) {
	original, err := os.ReadFile(m.Path(root))
	if err != nil {
		return nil, err
	}
	source := string(original)
	for _, edit := range m.Edits {
		if n := strings.Count(source, edit.Old); n != 1 {
			return nil, fmt.Errorf("%s has %q %d times; bring test/chaos/mutants/list.go up to date", m.File, edit.Old, n)
		}
		source = strings.Replace(source, edit.Old, edit.New, 1)
	}
	if source == string(original) {
		return nil, fmt.Errorf("the edits leave %s as it was", m.File)
	}
	if _, err := parser.ParseFile(token.NewFileSet(), m.File, source, parser.SkipObjectResolution); err != nil {
		return nil, fmt.Errorf("the edited file does not parse: %w", err)
	}
	return []byte(source), nil
}
