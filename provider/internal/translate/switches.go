package translate

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// OnlySwitchesDiffer reports whether two Essences differ in nothing but booleans and numbers outside their
// pod specs, as after a suspend or a scaling. Such a change needs no admission, and names no Secret.
func OnlySwitchesDiffer(d *kinds.Definition, a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(withoutSwitches(a.Object), withoutSwitches(b.Object)) &&
		equality.Semantic.DeepEqual(PodSpecs(d, a.Object), PodSpecs(d, b.Object))
}

// withoutSwitches returns nil for a switch, and for a map that holds nothing else.
func withoutSwitches(value any) any {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutSwitches(item)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if rest := withoutSwitches(field); rest != nil {
				fields[key] = rest
			}
		}
		if len(fields) > 0 {
			return fields
		}
	}
	return nil
}
