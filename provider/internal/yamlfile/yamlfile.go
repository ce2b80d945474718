// Package yamlfile reads the files that users write into structs with JSON tags. It is strict,
// and each error is one line that gives the file, the line and the cause.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Decode reads the one YAML or JSON document in data over what into already holds.
func Decode[T any](name string, data []byte, into *T) error {
	root, err := onlyDocument(data)
	if err == nil {
		err = decode(root, into)
	}
	if err != nil {
		cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
		return fmt.Errorf("%s: %s", name, cause)
	}
	return nil
}

func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case document.Content[0].Tag == nullTag:
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document; the file must hold one", document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
}

func decode[T any](root *yaml.Node, into *T) error {
	// The library's own decoding finds repeated keys and aliases that expand without end.
	var untyped any
	if err := root.Decode(&untyped); err != nil {
		return err
	}
	value, err := convert(root, reflect.TypeFor[T](), "")
	if err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
