package yamlfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/farnode/farnode/provider/internal/merge"
)

// Object is a Kubernetes object, and the line on which its document starts.
type Object struct {
	*unstructured.Unstructured
	Line int
}

// Objects returns the Kubernetes objects of a file, as kubectl reads them. A list, as kubectl get prints, stands for its items.
func Objects(name string, data []byte) ([]Object, error) {
	manifests, err := splitManifests(data)
	if err != nil {
		return nil, inFile(name, err)
	}
	var objects []Object
	for _, m := range manifests {
		var raw json.RawMessage
		err := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(m.text), len(m.text)).Decode(&raw)
		if err == nil {
			objects, err = appendObjects(objects, raw, m.line)
		}
		if err != nil {
			return nil, inFile(name, fmt.Errorf("line %d: %w", m.line, err))
		}
	}
	return objects, nil
}

// manifest is the text of one document, and the line on which its content starts.
type manifest struct {
	text []byte
	line int
}

var newline = []byte("\n")

// splitManifests does what kubectl's decoder does not: it tells the line of each document and mistake, and limits aliases.
func splitManifests(data []byte) (manifests []manifest, err error) {
	text, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	// The reader loses a last line that has no line break and just fills its buffer.
	reader := utilyaml.NewYAMLReader(bufio.NewReaderSize(bytes.NewReader(text), len(text)+1))
	aliases := &expansion{}
	for linesBefore := 0; ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return manifests, nil
		}
		if err != nil {
			return nil, err
		}
		found, isJSON := jsonManifests(part, linesBefore)
		if !isJSON {
			if found, err = yamlManifests(part, linesBefore, aliases); err != nil {
				return nil, err
			}
		}
		manifests = append(manifests, found...)
		linesBefore += bytes.Count(part, newline) + 1 // The reader drops the separator.
	}
}

// jsonManifests splits text that is JSON objects in a row, which have no aliases.
func jsonManifests(text []byte, linesBefore int) (manifests []manifest, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line, counted := linesBefore+1, 0; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil || !utilyaml.IsJSONBuffer(value) {
			return manifests, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(value)
		line += bytes.Count(text[counted:start], newline)
		counted = start
		manifests = append(manifests, manifest{value, line})
	}
}

// yamlManifests returns the text between two separators, unless it holds nothing.
func yamlManifests(text []byte, linesBefore int, aliases *expansion) ([]manifest, error) {
	aliasesBefore := *aliases
	roots, err := parse(text, aliases)
	if err != nil {
		// With the lines before it, the same error has the line of the file.
		_, err = parse(slices.Concat(bytes.Repeat(newline, linesBefore), text), &aliasesBefore)
	}
	if len(roots) == 0 {
		return nil, err
	}
	return []manifest{{text, linesBefore + roots[0].Line}}, nil
}

func appendObjects(objects []Object, data []byte, line int) ([]Object, error) {
	if err := checkHeader(data); err != nil {
		return nil, err
	}
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, data)
	if err != nil {
		return nil, err
	}
	list, isList := decoded.(*unstructured.UnstructuredList)
	if !isList {
		return append(objects, Object{decoded.(*unstructured.Unstructured), line}), nil
	}
	for _, item := range list.Items {
		if data, err = item.MarshalJSON(); err != nil {
			return nil, err
		}
		if objects, err = appendObjects(objects, data, line); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// checkHeader refuses metadata of the wrong type, as kubectl does. An Unstructured would drop it in silence.
func checkHeader(data []byte) error {
	var header metav1.PartialObjectMetadata
	if utilyaml.IsJSONBuffer(data) {
		if err := utiljson.Unmarshal(data, &header); err != nil {
			return merge.ExplainType(err)
		}
	}
	if header.Kind == "" || header.APIVersion == "" {
		return errors.New("not a Kubernetes object: it needs apiVersion and kind")
	}
	return nil
}
