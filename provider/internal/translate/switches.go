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
	isSwitch := func(_ string, value any) bool {
		switch value.(type) {
		case bool, int64, float64:
			return true
		}
		return false
	}
	return reflect.DeepEqual(pruned(a.Object, isSwitch), pruned(b.Object, isSwitch)) &&
		equality.Semantic.DeepEqual(PodSpecs(d, a.Object), PodSpecs(d, b.Object))
}

// onlySuspendDiffers picks the one change that arrives even if a plugin or today's config fails on the job.
func onlySuspendDiffers(a, b *unstructured.Unstructured) bool {
	isSuspend := func(key string, value any) bool {
		_, isBool := value.(bool)
		return isBool && key == "suspend"
	}
	return reflect.DeepEqual(pruned(a.Object, isSuspend), pruned(b.Object, isSuspend))
}

// pruned returns a value without the fields that drop picks, and without the maps that this leaves empty.
func pruned(value any, drop func(key string, value any) bool) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = pruned(item, drop)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if rest := pruned(field, drop); rest != nil && !drop(key, field) {
				fields[key] = rest
			}
		}
		if len(fields) == 0 {
			return nil
		}
		return fields
	default:
		return value
	}
}
