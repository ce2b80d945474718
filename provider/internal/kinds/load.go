package kinds

import (
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// Builtin returns the shipped definitions in the order of their file names. Where two are versions
// of one resource, the first that the host serves is used.
var Builtin = sync.OnceValues(func() ([]*Definition, error) {
	entries, err := builtinFiles.ReadDir("builtin")
	if err != nil {
		return nil, err
	}
	var definitions []*Definition
	for _, entry := range entries {
		data, err := builtinFiles.ReadFile("builtin/" + entry.Name())
		if err != nil {
			return nil, err
		}
		definition, err := Parse(entry.Name(), data)
		if err != nil {
			return nil, err
		}
		definition.text = ""
		definitions = append(definitions, definition)
	}
	return definitions, nil
})

// IsBuiltin reports whether the definition is one that farnode ships.
func (d *Definition) IsBuiltin() bool { return d.text == "" }

// Parse reads and checks one definition file.
func Parse(name string, data []byte) (*Definition, error) {
	d := &Definition{text: string(data)}
	if err := yamlfile.Decode(name, data, d); err != nil {
		return nil, err
	}
	return checked(name, d)
}

// ParseDocument is Parse for one document of a file that may hold several.
func ParseDocument(name string, document *yaml.Node) (*Definition, error) {
	d := &Definition{}
	if err := yamlfile.DecodeDocument(name, document, d); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(document)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	d.text = string(text)
	return checked(name, d)
}

func checked(name string, d *Definition) (*Definition, error) {
	checks := []func() error{
		d.resolveEmbeds,
		d.checkNames, d.checkPaths, d.compileMergeKeys, d.checkReferences, d.compileRefusals, d.compileOutcomes,
		d.checkHarmless, d.checkServices, d.compileImplied, d.compileSharing, d.checkChildren, d.compileUnstarted, d.compileSuspended, d.compileDemands,
		d.checkOverrides, d.compileRuntime, d.checkQueueLabels, d.compileDrivers, d.compileTimers, d.checkAfterEnd,
	}
	for _, check := range checks {
		if err := check(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return d, nil
}

func (d *Definition) checkNames() error {
	if d.APIVersion != "farnode.dev/v1alpha1" || d.Kind != "KindDefinition" {
		return errors.New("want apiVersion: farnode.dev/v1alpha1 and kind: KindDefinition")
	}
	if d.Plugin == "" {
		return errors.New("plugin is missing")
	}
	for _, r := range append([]Resource{d.Resource}, d.PodOwners...) {
		if incomplete := r.Version == "" || r.Kind == "" || r.Plural == ""; incomplete {
			return errors.New("resource and each of podOwners need a version, a kind and a plural")
		}
	}
	return nil
}

func (d *Definition) checkPaths() error {
	if d.ManagedByDefault != "" && d.ManagedBy.IsZero() {
		return errors.New("managedByDefault needs managedBy")
	}
	written := []Path{d.ManagedBy, d.PullSecrets}
	for i, pod := range d.Pods {
		if pod.Template.IsZero() == pod.Spec.IsZero() {
			return fmt.Errorf("pods[%d] needs either template or spec", i)
		}
		if err := checkEntries(slices.Concat(pod.LabelKeys, pod.AnnotationKeys)); err != nil {
			return fmt.Errorf("pods[%d]: %w", i, err)
		}
		if pod.Container != "" {
			written = append(written, pod.Template, pod.Spec)
		}
		for j, value := range pod.Defaults {
			if value.Path.IsZero() {
				return fmt.Errorf("pods[%d].defaults[%d] has no path", i, j)
			}
			written = append(written, value.Path)
		}
	}
	for _, account := range d.DefaultAccounts {
		written = append(written, account.Path)
	}
	for _, path := range written {
		if !path.IsZero() && path.Fields() == nil {
			return fmt.Errorf("%s is written to, so it cannot hold [] or *", path)
		}
	}
	return nil
}

func (d *Definition) compileMergeKeys() error {
	for i, key := range d.MergeKeys {
		if key.Path.IsZero() || key.Key == "" {
			return fmt.Errorf("mergeKeys[%d] needs a path and a key", i)
		}
		// A path to the items means the same as one to their list.
		if text, ok := strings.CutSuffix(key.Path.text, "[]"); ok {
			d.MergeKeys[i].Path = Path{text: text, steps: key.Path.steps[:len(key.Path.steps)-1]}
		}
	}
	return nil
}

func (d *Definition) checkReferences() error {
	targets := []Target{
		Secret, PullSecret, ConfigMap, ServiceAccount, PersistentVolumeClaim, StorageClass,
		PriorityClass, RuntimeClass, ResourceClaim, ResourceClaimTemplate, SchedulingGroup, Scheduler, HostPath, NFSServer, NodeLabel, Queue, Object,
	}
	formats := []Format{"", NameAndKey, CommaList, InKey, FieldPath}
	for i, r := range d.References {
		switch {
		case r.Path.IsZero():
			return fmt.Errorf("references[%d] has no path", i)
		case !slices.Contains(targets, r.To):
			return fmt.Errorf("references[%d]: to is %q; choose from %v", i, r.To, targets)
		case !slices.Contains(formats, r.Format):
			return fmt.Errorf("references[%d]: format is %q; choose from %v", i, r.Format, formats[1:])
		case (r.To == Object) != (r.Kind != ""), r.To == Object && r.Format != "":
			return fmt.Errorf("references[%d]: a reference to an Object needs a kind and takes no format, and no other takes a kind", i)
		case r.Format == InKey && !strings.HasSuffix(r.Path.String(), `*"]`):
			return fmt.Errorf(`references[%d]: format inKey needs a path that ends in *"]`, i)
		case r.Format == FieldPath && r.To != NodeLabel:
			return fmt.Errorf("references[%d]: format fieldPath is only for a NodeLabel", i)
		}
	}
	return nil
}

func (d *Definition) compileOutcomes() (err error) {
	d.defaultOutcomes()
	if d.succeeded, err = compile(d.Succeeded); err != nil {
		return fmt.Errorf("succeeded: %w", err)
	}
	if d.failed, err = compile(d.Failed); err != nil {
		return fmt.Errorf("failed: %w", err)
	}
	outcome := func(template map[string]any) Outcome {
		return d.Outcome(&unstructured.Unstructured{Object: map[string]any{"status": Cause{}.Fill(template)}})
	}
	if outcome(d.Statuses.Failed) != Failed && !d.RecordsLoss() {
		return errors.New("statuses.failed does not make the expression in failed true")
	}
	if outcome(d.Statuses.Waiting) != Unfinished {
		return errors.New("statuses.waiting reads as an end")
	}
	return nil
}
