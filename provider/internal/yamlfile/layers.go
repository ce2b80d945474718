package yamlfile

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/farnode/farnode/provider/internal/merge"
)

// positionPrefix starts the keys that say where a field was read. They travel through merges with
// their fields, and no struct has them.
const positionPrefix = "__at "

// Layers are documents of one type, each merged over those before it. The zero value has none.
type Layers[T any] struct{ merged map[string]any }

// Add merges in each document of a file. prepare may check or change one first.
func (l *Layers[T]) Add(name string, data []byte, prepare func(document map[string]any) error) error {
	aliases := &expansion{}
	roots, err := fileDocuments(data, aliases)
	if err != nil {
		return inFile(name, err)
	}
	for _, root := range roots {
		var document map[string]any
		value, err := converter{layer: name, aliases: aliases}.convert(root, reflect.TypeFor[T](), "")
		if err == nil {
			err = store(value, &document)
		}
		if err != nil {
			return inFile(name, err)
		}
		if err := prepare(document); err != nil {
			return inFile(name, errorAt(root, "", err.Error()))
		}
		if l.merged, err = merge.Patch(l.merged, document, merge.SchemaOf[T]()); err != nil {
			return inFile(name, errorAt(root, "", err.Error()))
		}
	}
	return nil
}

// Decode stores the result over what into already holds.
func (l *Layers[T]) Decode(into *T) error {
	if err := checkBlanks(l.merged); err != nil {
		return err
	}
	return store(l.merged, into)
}

// Has reports whether a document gives a value to a path of fields, such as host.qps.
func (l *Layers[T]) Has(path string) bool {
	var value any = l.merged
	for name := range strings.SplitSeq(path, ".") {
		fields, _ := value.(map[string]any)
		value = fields[name]
	}
	return value != nil
}

// Position returns the file and line that last set a path such as routes[1].selector, or the nearest
// field around it. It is empty if no file set any part.
func (l *Layers[T]) Position(path string) (position string) {
	var value any = l.merged
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		list, _ := value.([]any)
		if i, err := strconv.Atoi(name); err == nil && i < len(list) {
			value = list[i]
			position = firstPosition(value, position)
			continue
		}
		fields, _ := value.(map[string]any)
		at, set := fields[positionPrefix+name].(string)
		if !set {
			break
		}
		value, position = fields[name], at
	}
	return position
}

// firstPosition returns the earliest position among the fields of a list's item.
func firstPosition(item any, otherwise string) string {
	var positions []string
	fields, _ := item.(map[string]any)
	for key, value := range fields {
		if at, ok := value.(string); ok && strings.HasPrefix(key, positionPrefix) {
			positions = append(positions, at)
		}
	}
	if len(positions) == 0 {
		return otherwise
	}
	// The length goes first, so that line 9 comes before line 10.
	return slices.MinFunc(positions, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
}
