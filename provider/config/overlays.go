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
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// Overlay patches the copies of some workloads.
type Overlay struct {
	// Name appears in events and diffs, and lets a later layer of the config change the overlay.
	Name   string `json:"name"`
	Target Target `json:"target"`
	// Patch is a mapping, for a strategic merge patch, or a list, for a JSON Patch.
	Patch Patch `json:"patch"`
}

// Patch is YAML or JSON text.
type Patch = yamlfile.Raw

// Target picks the workloads that match all of its fields, as they are on the host.
type Target struct {
	// Plugin is one such as ray, or pod for plain pods.
	Plugin string `json:"plugin,omitempty"`
	// Kind is one such as RayJob, or Pod.
	Kind       string                `json:"kind,omitempty"`
	Namespaces Patterns              `json:"namespaces,omitempty"`
	Selector   *metav1.LabelSelector `json:"selector,omitempty"`
	// PodSpecs applies the patch to each pod spec of the workload, and not to the whole of it.
	PodSpecs bool `json:"podSpecs,omitempty"`
}

// Covers reports whether the target takes in a plugin's kind.
func (t Target) Covers(plugin, kind string) bool {
	return strings.EqualFold(cmp.Or(t.Plugin, plugin), plugin) && strings.EqualFold(cmp.Or(t.Kind, kind), kind)
}

func (c *Config) checkOverlays(definitions []*kinds.Definition) error {
	var errs []error
	taken := map[string]bool{}
	for i, o := range c.Overlays {
		where := fmt.Sprintf("overlays[%d]", i)
		errs = append(errs,
			require(o.Name != "", "%s has no name", where),
			require(!taken[o.Name], "%s.name: %q is taken", where, o.Name),
			o.Target.check(where+".target", definitions))
		taken[o.Name] = true
		if err := o.checkPatch(); err != nil {
			errs = append(errs, fmt.Errorf("%s.patch: %w", where, err))
		}
	}
	return cmp.Or(errs...)
}

func (t Target) check(where string, definitions []*kinds.Definition) error {
	var plugins, kindNames []string
	for _, d := range definitions {
		plugins = append(plugins, d.Plugin)
		kindNames = append(kindNames, d.Resource.Kind)
	}
	switch {
	case !(Target{Plugin: t.Plugin}).coversAny(definitions):
		return fmt.Errorf("%s.plugin: unknown plugin %q; %s", where, t.Plugin, spelling.Hint(t.Plugin, plugins))
	case !(Target{Kind: t.Kind}).coversAny(definitions):
		return fmt.Errorf("%s.kind: unknown kind %q; %s", where, t.Kind, spelling.Hint(t.Kind, kindNames))
	case !t.coversAny(definitions):
		return fmt.Errorf("%s: plugin %q has no kind %q", where, t.Plugin, t.Kind)
	}
	return cmp.Or(checkPatterns(where+".namespaces", t.Namespaces...), checkSelector(where+".selector", t.Selector))
}

func (t Target) coversAny(definitions []*kinds.Definition) bool {
	return slices.ContainsFunc(definitions, func(d *kinds.Definition) bool { return t.Covers(d.Plugin, d.Resource.Kind) })
}

func (o Overlay) checkPatch() error {
	value, err := o.Patch.Value()
	if err != nil {
		return err
	}
	switch patch := value.(type) {
	case []any:
		return checkOperations(patch)
	case map[string]any:
		return o.Target.checkMergePatch(patch)
	default:
		return errors.New("want a mapping to merge, or a list of JSON Patch operations")
	}
}

func (t Target) checkMergePatch(patch map[string]any) error {
	everyKind := t.Plugin == "" && t.Kind == ""
	switch {
	case t.PodSpecs:
		return tryOn[corev1.PodSpec](patch)
	case everyKind:
		return cmp.Or(checkOnlyMetadata(patch), checkMetadata(patch))
	case t.Covers(Pods, "Pod"):
		return cmp.Or(checkMetadata(patch), tryOn[corev1.Pod](patch))
	default:
		return checkMetadata(patch)
	}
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
	return nil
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
	}
	return nil
}
