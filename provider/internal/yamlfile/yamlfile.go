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
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Decode reads the one YAML or JSON document in data over what into already holds.
func Decode[T any](name string, data []byte, into *T) error {
	roots, err := Documents(name, data)
	if err != nil {
		return err
	}
	if len(roots) > 1 {
		return fmt.Errorf("%s: line %d: a second document; the file must hold one", name, roots[1].Line)
	}
	return DecodeDocument(name, roots[0], into)
}

// DecodeDocument is Decode for one of a file's Documents.
func DecodeDocument[T any](name string, document *yaml.Node, into *T) error {
	value, err := converter{}.convert(document, reflect.TypeFor[T](), "")
	if err == nil {
		err = store(value, into)
	}
	return inFile(name, err)
}

// inFile puts the file's name before an error, and makes it one line.
func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	words := strings.Fields(strings.TrimPrefix(err.Error(), "yaml: "))
	return fmt.Errorf("%s: %s", name, strings.Join(words, " "))
}

// Documents returns the documents of a file that hold something. There is at least one.
func Documents(name string, data []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		// The library's own decoding finds repeated keys and aliases that expand without end.
		var untyped any
		err := decoder.Decode(&document)
		if err == nil {
			err = document.Decode(&untyped)
		}
		switch {
		case errors.Is(err, io.EOF) && len(roots) == 0:
			return nil, fmt.Errorf("%s: the file is empty", name)
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil && strings.HasSuffix(err.Error(), "cannot start any token"):
			return nil, inFile(name, fmt.Errorf("%w; look for a tab, or an unquoted `, @ or %%", err))
		case err != nil:
			return nil, inFile(name, err)
		case untyped != nil:
			roots = append(roots, document.Content[0])
		}
	}
}

// store decodes a JSON value over what into already holds.
func store[T any](value any, into *T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}
