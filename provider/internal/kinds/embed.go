package kinds

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// Embed is the spec of a built-in kind within an object. The definition takes over what the built-in one says about it.
// Only built-in ones can be embedded, so that a definition means the same whichever plugins are installed beside it.
type Embed struct {
	// Builtin names the definition as its file does, such as raycluster or mpi-v1.
	Builtin string `json:"builtin"`
	// Spec is where the embedded spec lies.
	Spec Path `json:"spec"`
	// Metadata is where the labels and annotations that go with it lie. The default is the object's own.
	Metadata Path `json:"metadata"`
}

// resolveEmbeds leaves the definition as if it had been written out in full. It comes before all compiling.
func (d *Definition) resolveEmbeds() error {
	// Each goes in front of what is there, so the last is taken first.
	for i, e := range slices.Backward(d.Embeds) {
		inner, err := e.load()
		if err == nil {
			err = d.takeOver(inner)
		}
		if err != nil {
			return fmt.Errorf("embeds[%d]: %w", i, err)
		}
	}
	return nil
}

// load returns the embedded definition, with paths and expressions that start from the outer object.
func (e Embed) load() (*Definition, error) {
	if !isWithinSpec(e.Spec) {
		return nil, fmt.Errorf("spec is %q; want a path within spec, without [] or *", e.Spec)
	}
	if !e.Metadata.IsZero() && !isWithinSpec(e.Metadata) {
		return nil, fmt.Errorf("metadata is %q; want a path within spec, without [] or *", e.Metadata)
	}
	file := e.Builtin + ".yaml"
	data, err := builtinFiles.ReadFile("builtin/" + file)
	if err != nil {
		return nil, fmt.Errorf("builtin is %q; choose from %v", e.Builtin, builtinNames())
	}
	inner := &Definition{}
	if err := yamlfile.Decode(file, data, inner); err != nil {
		return nil, err
	}
	if err := inner.resolveEmbeds(); err != nil {
		return nil, err
	}
	eachPath(reflect.ValueOf(inner).Elem(), func(p *Path) { *p = e.moved(*p) })
	for _, text := range inner.podExpressions() {
		if *text, err = withSpecAt(e.Spec, *text); err != nil {
			return nil, err
		}
	}
	return inner, nil
}

func isWithinSpec(p Path) bool {
	fields := p.Fields()
	return len(fields) > 0 && fields[0] == "spec"
}

func builtinNames() (names []string) {
	entries, _ := builtinFiles.ReadDir("builtin") // It is compiled in.
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// moved returns where a path of the embedded kind leads in the outer object.
func (e Embed) moved(p Path) Path {
	if p.IsZero() {
		return p
	}
	first := p.steps[0].key
	root := map[string]Path{"spec": e.Spec, "metadata": e.Metadata}[first]
	if root.IsZero() {
		return p
	}
	return Path{text: root.text + strings.TrimPrefix(p.text, first), steps: slices.Concat(root.steps, p.steps[1:])}
}

// eachPath visits every Path within a value, so that none is missed when the format grows.
func eachPath(v reflect.Value, visit func(*Path)) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			eachPath(v.Elem(), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			eachPath(v.Index(i), visit)
		}
	case reflect.Struct:
		if path, isPath := v.Addr().Interface().(*Path); isPath {
			visit(path)
			return
		}
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				eachPath(v.Field(i), visit)
			}
		}
	default:
	}
}

// takeOver puts what an embedded definition says about its spec in front of what this one says.
// How an object ends, and what its operator makes and names, differs from kind to kind, and is left out.
func (d *Definition) takeOver(inner *Definition) (err error) {
	if d.Pods, err = extendedPods(inner.Pods, d.Pods); err != nil {
		return err
	}
	if !inner.ManagedBy.IsZero() {
		inner.Refuse = append(inner.Refuse, Refusal{Condition: Condition{Path: inner.ManagedBy, Matching: `^kueue\.`},
			Because: "the remote's operator would never start the " + inner.Resource.Kind + "; leave it out"})
	}
	prependLists(&d.PodFields, inner.PodFields)
	prependLists(&d.Rewrites, inner.Rewrites)
	d.References = slices.Concat(inner.References, d.References)
	d.DefaultAccounts = slices.Concat(inner.DefaultAccounts, d.DefaultAccounts)
	d.Services = slices.Concat(inner.Services, d.Services)
	d.Refuse = slices.Concat(inner.Refuse, d.Refuse)
	d.Harmless = slices.Concat(inner.Harmless, d.Harmless)
	d.OperatorRoles = slices.Concat(inner.OperatorRoles, d.OperatorRoles)
	d.OperatorClaims = slices.Concat(inner.OperatorClaims, d.OperatorClaims)
	d.OperatorMounts = slices.Concat(inner.OperatorMounts, d.OperatorMounts)
	d.MergeKeys = slices.Concat(inner.MergeKeys, d.MergeKeys)
	d.OptionalFields = slices.Concat(inner.OptionalFields, d.OptionalFields)
	d.ChildMetadata = slices.Concat(inner.ChildMetadata, d.ChildMetadata)
	d.Drivers = slices.Concat(inner.Drivers, d.Drivers)
	d.Runtime = cmp.Or(d.Runtime, inner.Runtime)
	d.Sharing.JobLabels = slices.Concat(inner.Sharing.JobLabels, d.Sharing.JobLabels)
	d.Sharing.RefuseBecause = cmp.Or(d.Sharing.RefuseBecause, inner.Sharing.RefuseBecause)
	if d.PullSecrets.IsZero() {
		d.PullSecrets = inner.PullSecrets
	}
	if d.OperatorConnectsTo == nil {
		d.OperatorConnectsTo = inner.OperatorConnectsTo
	}
	return nil
}

// prependLists is for a struct that holds nothing but lists.
func prependLists[T PodFields | Rewrites](outer *T, inner T) {
	lists := reflect.ValueOf(outer).Elem()
	for i := range lists.NumField() {
		lists.Field(i).Set(reflect.AppendSlice(reflect.ValueOf(inner).Field(i), lists.Field(i)))
	}
}

// extendedPods joins two lists. An outer pod at the place of an embedded one is no further pod, but adds to its demand.
func extendedPods(inner, outer []Pod) ([]Pod, error) {
	pods := slices.Clone(inner)
	for _, pod := range outer {
		at := slices.IndexFunc(inner, func(other Pod) bool { return other.path().text == pod.path().text })
		if at < 0 {
			pods = append(pods, pod)
			continue
		}
		adds := cmp.Or(pod.Demand, &Demand{}).Adds
		if !reflect.DeepEqual(pod, Pod{Template: pods[at].Template, Spec: pods[at].Spec, Demand: &Demand{Adds: adds}}) {
			return nil, fmt.Errorf("it describes %s already, so pods can give that only demand.adds", pod.path())
		}
		pods[at].Demand = cmp.Or(pods[at].Demand, &Demand{})
		pods[at].Demand.Adds = append(pods[at].Demand.Adds, adds...)
	}
	return pods, nil
}

// EmbeddedMetadata returns the paths to the labels and annotations within the spec that the operator gives an object that it makes.
func (d *Definition) EmbeddedMetadata() (paths []Path) {
	for _, e := range d.Embeds {
		if !e.Metadata.IsZero() {
			paths = append(paths, e.Metadata.Below("labels"), e.Metadata.Below("annotations"))
		}
	}
	return paths
}
