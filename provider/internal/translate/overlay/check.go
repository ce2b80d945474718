package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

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
	if err := cmp.Or(checkMetadata(before, after), checkTemplates(d, after), translate.CheckPods(d, after)); err != nil {
		return err
	}
	if translate.EmptyPods(d, after) > translate.EmptyPods(d, before) {
		return errors.New("it left a pod with no containers")
	}
	return nil
}

// checkMetadata lets a step change only labels and annotations, and none of farnode's.
func checkMetadata(before, after map[string]any) error {
	was, _ := before["metadata"].(map[string]any)
	now, _ := after["metadata"].(map[string]any)
	for _, field := range sets.List(sets.KeySet(was).Union(sets.KeySet(now))) {
		if field != "labels" && field != "annotations" {
			if !reflect.DeepEqual(was[field], now[field]) {
				return fmt.Errorf("it may not change metadata.%s", field)
			}
			continue
		}
		if _, _, err := unstructured.NestedNullCoercingStringMap(now, field); err != nil {
			return fmt.Errorf("metadata.%s must hold only text", field)
		}
		if err := checkNoMarks(now[field]); err != nil {
			return err
		}
	}
	return nil
}

func checkNoMarks(labelsOrAnnotations any) error {
	entries, _ := labelsOrAnnotations.(map[string]any)
	for key := range entries {
		if marks.Ours(key) {
			return fmt.Errorf("it may not set %s", key)
		}
	}
	return nil
}

// checkTemplates keeps the operator's pods in the copy's namespace, and from being taken for somebody's copies.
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
			if err := checkNoMarks(value); err != nil {
				return err
			}
		}
	}
	return nil
}
