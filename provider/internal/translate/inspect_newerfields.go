package translate

import (
	_ "embed" // For oldestFieldsText.
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// oldestFieldsText lists what is safe, so that a field which Kubernetes adds later is suspect without anybody saying so.
//
//go:embed inspect_newerfields.txt
var oldestFieldsText string

// oldestFields holds names such as "PodSpec.Volumes".
var oldestFields = sync.OnceValue(func() sets.Set[string] {
	names := sets.New[string]()
	for line := range strings.Lines(oldestFieldsText) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			for _, field := range words[1:] {
				names.Insert(words[0] + "." + field)
			}
		}
	}
	return names
})

// newerFields returns the paths of the fields of a spec that some supported Kubernetes would drop.
func newerFields(spec *corev1.PodSpec) (paths []string, err error) {
	oldest := spec.DeepCopy()
	if !clearNewerFields(reflect.ValueOf(oldest)) {
		return nil, nil
	}
	gaps, err := gapsBetween(spec, oldest)
	for _, g := range gaps {
		paths = append(paths, g.path)
	}
	return paths, err
}

func clearNewerFields(value reflect.Value) (cleared bool) {
	switch value.Kind() {
	case reflect.Pointer:
		return clearNewerFields(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			cleared = clearNewerFields(value.Index(i)) || cleared
		}
	case reflect.Struct:
		if value.Type().PkgPath() != reflect.TypeFor[corev1.PodSpec]().PkgPath() {
			// Quantities, selectors and metadata are the same in every version.
			return false
		}
		for field, content := range value.Fields() {
			switch {
			case content.IsZero():
			case oldestFields().Has(value.Type().Name() + "." + field.Name):
				cleared = clearNewerFields(content) || cleared
			default:
				content.SetZero()
				cleared = true
			}
		}
	}
	return cleared
}

// lostOf returns those of some paths in sent that stored lacks, whole or in part.
func lostOf(paths []string, sent, stored *corev1.PodSpec) ([]string, error) {
	gaps, err := gapsBetween(sent, stored)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !slices.ContainsFunc(gaps, func(g gap) bool { return isWithin(path, g.path) || isWithin(g.path, path) })
	}), err
}

func isWithin(path, parent string) bool {
	return strings.HasPrefix(path+".", parent+".") || strings.HasPrefix(path, parent+"[")
}
