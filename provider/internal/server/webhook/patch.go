package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// operation is one step of a JSON patch (RFC 6902).
type operation struct {
	Op   string `json:"op"`
	Path string `json:"path"`
	// Value is a pointer so that null can be told from absent.
	Value *any `json:"value,omitempty"`
}

// jsonPatch returns the patch that turns before into after, or nil if they are
// the same as JSON.
func jsonPatch(before, after map[string]any) ([]byte, error) {
	from, err := asJSON(before)
	if err != nil {
		return nil, err
	}
	to, err := asJSON(after)
	if err != nil {
		return nil, err
	}
	operations := diff("", from, to)
	if len(operations) == 0 {
		return nil, nil
	}
	return json.Marshal(operations)
}

// asJSON leaves only the types of decoded JSON, whichever ones a mutation used.
func asJSON(object map[string]any) (any, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("encoding the object: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	err = decoder.Decode(&value)
	return value, err
}

func diff(path string, from, to any) []operation {
	switch from := from.(type) {
	case map[string]any:
		if to, ok := to.(map[string]any); ok {
			return diffObjects(path, from, to)
		}
	case []any:
		// A list that changed its length is replaced whole.
		if to, ok := to.([]any); ok && len(to) == len(from) {
			var operations []operation
			for i := range from {
				operations = append(operations, diff(path+"/"+strconv.Itoa(i), from[i], to[i])...)
			}
			return operations
		}
	}
	if reflect.DeepEqual(from, to) {
		return nil
	}
	return []operation{{Op: "replace", Path: path, Value: &to}}
}

var keyEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func diffObjects(path string, from, to map[string]any) []operation {
	var operations []operation
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, kept := to[key]; !kept {
			operations = append(operations, operation{Op: "remove", Path: path + "/" + keyEscaper.Replace(key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(to)) {
		at := path + "/" + keyEscaper.Replace(key)
		if old, existed := from[key]; existed {
			operations = append(operations, diff(at, old, to[key])...)
		} else {
			operations = append(operations, operation{Op: "add", Path: at, Value: new(to[key])})
		}
	}
	return operations
}
