package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

// checkPatch returns a mistake that the patch would make on every kind that the overlay targets.
func (o Overlay) checkPatch(definitions []*kinds.Definition, isBuiltin func(plugin string) bool) (err error) {
	for _, d := range definitions {
		if !o.Target.Covers(d.Plugin, d.Resource.Kind) {
			continue
		}
		if err = o.checkPatchFor(d, isBuiltin(d.Plugin)); err == nil {
			return nil
		}
	}
	return err
}

func (o Overlay) checkPatchFor(d *kinds.Definition, isBuiltin bool) error {
	schema := d.MergeSchema()
	if o.Target.PodSpecs {
		schema = merge.SchemaOf[corev1.PodSpec]()
	}
	value, err := o.Patch.PatchFor(schema)
	if err != nil {
		return err
	}
	switch patch := value.(type) {
	case []any:
		return checkOperations(patch)
	case map[string]any:
		return o.Target.checkMergePatch(patch, isBuiltin)
	default:
		return errors.New("want a mapping to merge, or a list of JSON Patch operations")
	}
}

func (t Target) checkMergePatch(patch map[string]any, isBuiltin bool) error {
	everyKind := t.Plugin == "" && t.Kind == ""
	switch {
	case t.PodSpecs:
		return tryOn[corev1.PodSpec](patch)
	case everyKind:
		return cmp.Or(checkOnlyMetadata(patch), checkMetadata(patch))
	case t.Covers(Pods, "Pod"):
		return cmp.Or(checkMetadata(patch), tryOn[corev1.Pod](patch))
	default:
		return cmp.Or(checkTopFields(patch, isBuiltin), checkMetadata(patch))
	}
}

// checkTopFields finds a field at the top of a custom resource that the remote would drop. A kind that somebody added
// may have fields of its own there, so for those it finds only the wrong case.
func checkTopFields(patch map[string]any, isBuiltin bool) error {
	usual := []string{"apiVersion", "kind", "metadata", "spec", "status"}
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		if slices.Contains(usual, key) || key == merge.Directive {
			continue
		}
		if isBuiltin || slices.ContainsFunc(usual, func(field string) bool { return strings.EqualFold(field, key) }) {
			return fmt.Errorf("unknown field %q; %s", key, spelling.Hint(key, usual))
		}
	}
	return nil
}

func checkOnlyMetadata(patch map[string]any) error {
	if patch["spec"] != nil {
		return errors.New("no spec fits every kind; set target.plugin, target.kind or target.podSpecs")
	}
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		if key != "metadata" {
			return fmt.Errorf("%q is no field of every kind; set target.podSpecs to patch pod specs", key)
		}
	}
	return nil
}

// tryOn finds fields that Kubernetes does not know, and values of the wrong type.
func tryOn[T any](patch map[string]any) error {
	text, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	// An item for every name would match nothing here, and so go unchecked.
	var named map[string]any
	if err := json.Unmarshal(bytes.ReplaceAll(text, []byte(`"name":"*"`), []byte(`"name":"every"`)), &named); err != nil {
		return err
	}
	patched, err := merge.Patch(nil, named, merge.SchemaOf[T]())
	if err != nil {
		return err
	}
	_, err = merge.Strictly[T](patched)
	return err
}

func checkMetadata(patch map[string]any) error {
	metadata, _ := patch["metadata"].(map[string]any)
	for field, value := range metadata {
		if field != "labels" && field != "annotations" {
			return fmt.Errorf("an overlay cannot change metadata.%s", field)
		}
		entries, _ := value.(map[string]any)
		for key := range entries {
			if marks.Ours(key) {
				return fmt.Errorf("an overlay cannot change %s", key)
			}
		}
	}
	return tryOn[metav1.PartialObjectMetadata](map[string]any{"metadata": patch["metadata"]})
}

func checkOperations(list []any) error {
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	operations, err := jsonpatch.DecodePatch(data)
	if err != nil {
		return errors.New("each operation must be a mapping with op and path")
	}
	known := []string{"add", "remove", "replace", "move", "copy", "test"}
	for i, operation := range operations {
		if op := operation.Kind(); !slices.Contains(known, op) {
			return fmt.Errorf("operation %d: unknown op %q; %s", i, op, spelling.Hint(op, known))
		}
		if path, err := operation.Path(); err != nil || !strings.HasPrefix(path, "/") {
			return fmt.Errorf("operation %d needs a path that starts with /", i)
		}
		// The library would write null.
		if _, given := operation["value"]; !given && slices.Contains([]string{"add", "replace"}, operation.Kind()) {
			return fmt.Errorf("operation %d needs a value", i)
		}
	}
	return nil
}
