package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// check keeps a step from changing what the copy is, where it goes, or whose it is.
func check(d *kinds.Definition, before, after map[string]any) error {
	if _, hasSpec := after["spec"].(map[string]any); !hasSpec && before["spec"] != nil {
		return errors.New("it left no spec")
	}
	for _, field := range []string{"apiVersion", "kind", "status"} {
		if !reflect.DeepEqual(before[field], after[field]) {
			return fmt.Errorf("it may not change %s", field)
		}
	}
	was, _ := before["metadata"].(map[string]any)
	now, _ := after["metadata"].(map[string]any)
	for _, field := range slices.Sorted(maps.Keys(merged(was, now))) {
		if field != "labels" && field != "annotations" {
			if !reflect.DeepEqual(was[field], now[field]) {
				return fmt.Errorf("it may not change metadata.%s", field)
			}
			continue
		}
		entries, _, err := unstructured.NestedNullCoercingStringMap(now, field)
		if err != nil {
			return fmt.Errorf("metadata.%s must hold only text", field)
		}
		for key := range entries {
			if marks.Ours(key) {
				return fmt.Errorf("it may not set %s", key)
			}
		}
	}
	if err := cmp.Or(checkTemplates(d, after), translate.CheckPods(d, after)); err != nil {
		return err
	}
	if translate.EmptyPods(d, after) > translate.EmptyPods(d, before) {
		return errors.New("it left a pod with no containers")
	}
	return nil
}

// checkTemplates keeps the operator's pods in the copy's namespace, and from passing for somebody's copies.
func checkTemplates(d *kinds.Definition, copied map[string]any) error {
	for _, pod := range d.Pods {
		var keyed []any
		for _, place := range pod.Template.Find(copied) {
			template, _ := place.Value.(map[string]any)
			metadata, _ := template["metadata"].(map[string]any)
			if metadata["namespace"] != nil || metadata["ownerReferences"] != nil {
				return fmt.Errorf("it may not set a namespace or owners in %s", place.Where)
			}
			keyed = append(keyed, metadata["labels"], metadata["annotations"])
		}
		for _, path := range slices.Concat(pod.Labels, pod.Annotations) {
			for _, place := range path.Find(copied) {
				keyed = append(keyed, place.Value)
			}
		}
		for _, value := range keyed {
			entries, _ := value.(map[string]any)
			for key := range entries {
				if marks.Ours(key) {
					return fmt.Errorf("it may not set %s", key)
				}
			}
		}
	}
	return nil
}

func merged(a, b map[string]any) map[string]any {
	both := map[string]any{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}
