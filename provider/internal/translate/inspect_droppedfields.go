package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// DroppedFields names the fields of a pod that were sent and that the remote did not store, as
// happens to those that its version or its feature gates do not know.
func DroppedFields(sent, stored *corev1.Pod) []string {
	from, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&sent.Spec)
	if err != nil {
		return nil
	}
	to, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&stored.Spec)
	if err != nil {
		return nil
	}
	return missing("spec", from, to)
}

func missing(path string, sent, stored any) (dropped []string) {
	if stored == nil && sent != nil {
		return []string{path}
	}
	switch sent := sent.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			dropped = append(dropped, missing(path+"."+key, sent[key], fields[key])...)
		}
	case []any:
		items, _ := stored.([]any)
		for _, item := range sent {
			name := nameOf(item)
			if at := slices.IndexFunc(items, func(other any) bool { return nameOf(other) == name }); name != "" && at >= 0 {
				dropped = append(dropped, missing(path+"["+name+"]", item, items[at])...)
			}
		}
	}
	return dropped
}

// nameOf is empty for a mount, whose name may repeat.
func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	if name, ok := fields["name"].(string); ok && fields["mountPath"] == nil {
		return name
	}
	return ""
}
