package yamlfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag  = "!!null"
	textTag  = "!!str"
	boolTag  = "!!bool"
	intTag   = "!!int"
	floatTag = "!!float"
	mergeTag = "!!merge"
)

// target returns what an alias stands for, and any other node as it is.
func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// isBlank reports whether nothing was written for a value, as when its lines are commented out. A written null is not blank.
func isBlank(node *yaml.Node) bool {
	node = target(node)
	return node.Tag == nullTag && node.Value == ""
}

// holdsOnlyBlanks reports whether a node is blank, or a list or mapping of such. A written [] or {} is not.
func holdsOnlyBlanks(node *yaml.Node) bool {
	node = target(node)
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if !isKey && !holdsOnlyBlanks(child) {
			return false
		}
	}
	return len(node.Content) > 0 || isBlank(node)
}

// checkText refuses a value that the parser would hand on as something other than what was typed.
func checkText(node *yaml.Node, path string) error {
	switch {
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		return errorAt(node, path, fmt.Sprintf("YAML takes %s for a tag; put a value that starts with ! in quotes", node.Tag))
	case strings.ContainsRune(node.Value, utf8.RuneError):
		return errorAt(node, path, "it holds a byte that is not UTF-8; "+encodingHint)
	}
	return nil
}

// markKeysAsText keeps keys such as 010 and null as they were typed, since JSON has no other form for a key.
func markKeysAsText(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && child.Kind == yaml.ScalarNode && child.Tag != mergeTag {
			child.Tag = textTag
		}
		markKeysAsText(child)
	}
}

// entriesOf returns the values of a mapping by key, with those of its merge key.
func entriesOf(node *yaml.Node, path string) (entries map[string]yaml.Node, err error) {
	if node.Kind != yaml.MappingNode || node.Decode(&entries) != nil {
		return nil, errorAt(node, path, "want a mapping, as in key: value")
	}
	return entries, nil
}

func keyNode(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i]
		}
	}
	return mapping
}

func errorAt(node *yaml.Node, path, cause string) error {
	if path != "" {
		cause = path + ": " + cause
	}
	return fmt.Errorf("line %d: %s", node.Line, cause)
}
