// Package yamlfile reads the files that users write: farnode's own strictly, into structs with JSON tags, and manifests
// as kubectl does. Each error is one line that gives the file, the line and the cause.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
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
	if len(roots) == 0 {
		return fmt.Errorf("%s: the file holds only comments", name)
	}
	if len(roots) > 1 {
		return fmt.Errorf("%s: line %d: a second document; the file must hold one", name, roots[1].Line)
	}
	return DecodeDocument(name, roots[0], into)
}

// DecodeDocument is Decode for one of a file's Documents.
func DecodeDocument[T any](name string, document *yaml.Node, into *T) error {
	value, err := converter{aliases: &expansion{}}.convert(document, reflect.TypeFor[T](), "")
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

// Documents returns the documents of a file that hold something. A file of comments has none.
func Documents(name string, data []byte) ([]*yaml.Node, error) {
	roots, err := fileDocuments(data, &expansion{})
	return roots, inFile(name, err)
}

func fileDocuments(data []byte, aliases *expansion) ([]*yaml.Node, error) {
	// This is what a save that failed leaves behind, so it must not pass for a file that sets nothing.
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the file is empty; if it is meant to be, put a comment in it")
	}
	return documents(data, aliases)
}

func documents(data []byte, aliases *expansion) ([]*yaml.Node, error) {
	roots, err := read(data, aliases)
	for _, root := range roots {
		markKeysAsText(root)
		// The library's own decoding finds repeated keys.
		if err := root.Decode(new(any)); err != nil {
			return nil, err
		}
	}
	return roots, err
}

// store decodes a JSON value over what into already holds.
func store[T any](value any, into *T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}

// HasExtension reports whether a file is named as YAML or JSON, in any case.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
