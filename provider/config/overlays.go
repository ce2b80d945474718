package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/kinds"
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
	Plugin string `json:"plugin,omitempty" needsValue:"true" unless:"kind"`
	// Kind is one such as RayJob, or Pod.
	Kind       string                `json:"kind,omitempty" needsValue:"true" unless:"plugin"`
	Namespaces Patterns              `json:"namespaces,omitempty" needsValue:"true"`
	Selector   *metav1.LabelSelector `json:"selector,omitempty" needsValue:"true"`
	// PodSpecs applies the patch to each pod spec of the workload, and not to the whole of it.
	PodSpecs bool `json:"podSpecs,omitempty"`
}

// Covers reports whether the target takes in a plugin's kind.
func (t Target) Covers(plugin, kind string) bool {
	return strings.EqualFold(cmp.Or(t.Plugin, plugin), plugin) && strings.EqualFold(cmp.Or(t.Kind, kind), kind)
}

func (r *Resolved) checkOverlays(definitions []*kinds.Definition) error {
	var errs []error
	taken := map[string]bool{}
	for i, o := range r.Overlays {
		where := fmt.Sprintf("overlays[%d]", i)
		errs = append(errs,
			require(o.Name != "", "%s has no name", where),
			require(!taken[o.Name], "%s.name: %q is taken", where, o.Name),
			o.Target.check(where+".target", definitions))
		taken[o.Name] = true
		if err := o.checkPatch(definitions, r.Catalog.IsBuiltin); err != nil {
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
