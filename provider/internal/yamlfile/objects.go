package yamlfile

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is a Kubernetes object, and the line on which its document starts.
type Object struct {
	*unstructured.Unstructured
	Line int
}

// Objects returns the Kubernetes objects of a file. A list, as kubectl get prints, stands for its items.
func Objects(name string, data []byte) ([]Object, error) {
	documents, err := Documents(name, data)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, document := range documents {
		value, err := Untyped(document)
		if err == nil {
			objects, err = appendObjects(objects, value, document.Line)
		}
		if err != nil {
			return nil, inFile(name, errorAt(document, "", err.Error()))
		}
	}
	return objects, nil
}

func appendObjects(objects []Object, value any, line int) (_ []Object, err error) {
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return nil, errors.New("not a Kubernetes object: it needs apiVersion and kind")
	}
	items, isList := fields["items"].([]any)
	if !isList {
		return append(objects, Object{object, line}), nil
	}
	for _, item := range items {
		if objects, err = appendObjects(objects, item, line); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
