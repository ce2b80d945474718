package yamlfile

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"
)

// Raw is a value of any shape, as YAML or JSON text. A file may give it in place or as a string.
// Layers never look inside it.
type Raw string

// Value returns what the text holds, as JSON would decode it.
func (r Raw) Value() (value any, err error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(r), &root); err != nil {
		return nil, err
	}
	return Untyped(&root)
}

// Untyped returns what a node holds, as JSON would decode it. Dates stay text.
func Untyped(node *yaml.Node) (value any, err error) {
	keepText(node, false)
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	var plain any
	err = store(value, &plain)
	return plain, err
}

// keepText marks dates and keys as strings, since JSON has no other form for them.
func keepText(node *yaml.Node, isKey bool) {
	isPlainKey := isKey && node.Tag != "!!merge"
	isText := isPlainKey || node.Tag == "!!timestamp"
	if node.Kind == yaml.ScalarNode && isText {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		keepText(child, node.Kind == yaml.MappingNode && i%2 == 0)
	}
}

// convertRaw gives JSON whichever way the value was written, so that equal values are equal text.
func convertRaw(node *yaml.Node, path string) (any, error) {
	value, err := Untyped(node)
	if node.Kind == yaml.ScalarNode {
		value, err = Raw(node.Value).Value()
	}
	var data []byte
	if err == nil {
		data, err = json.Marshal(value)
	}
	if err != nil {
		return nil, errorAt(node, path, err.Error())
	}
	return string(data), nil
}
