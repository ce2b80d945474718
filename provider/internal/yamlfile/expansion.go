package yamlfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxExpansion is how many bytes its aliases may add to a file. Aliases of aliases multiply, so a few kilobytes can stand for gigabytes.
	MaxExpansion = 4 << 20
	// nodeSize is counted for each key, value, list and mapping, beside its text, since even an empty one takes memory.
	nodeSize = 16
)

// ErrTooLarge is for a file that passes MaxExpansion.
var ErrTooLarge = fmt.Errorf("its aliases expand the file by more than the limit of %d MiB", MaxExpansion>>20)

// expansion is how many bytes the aliases of one file have added so far.
type expansion struct{ added int }

// count adds what the aliases in a node stand for.
func (e *expansion) count(node *yaml.Node) error {
	if node.Kind == yaml.AliasNode && !e.add(node.Alias) {
		return fmt.Errorf("line %d: %w", node.Line, ErrTooLarge)
	}
	for _, child := range node.Content {
		if err := e.count(child); err != nil {
			return err
		}
	}
	return nil
}

// add counts all of a node. It stops at the limit, and so also ends for an anchor that holds itself.
func (e *expansion) add(node *yaml.Node) (fits bool) {
	node = target(node)
	e.added += nodeSize + len(node.Value)
	if e.added > MaxExpansion {
		return false
	}
	for _, child := range node.Content {
		if !e.add(child) {
			return false
		}
	}
	return true
}
