package kinds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Override says that a Pod's template or spec is only a part, which the operator merges into a pod of the Runtime.
// The item of an override is the value at the last [] of its path. A Pod with an Override is called a form.
type Override struct {
	// Of leads to the name of that pod, within the item. With a further [], an item can name several.
	Of Path `json:"of"`
	// AddUnder is for a path with a list in a list. It has the fields of the outer item under which farnode adds its own.
	AddUnder map[string]string `json:"addUnder"`
	// Fields are all that the CRD has of a pod spec, and ContainerFields all that it has of a container, besides its name.
	Fields          []string `json:"fields"`
	ContainerFields []string `json:"containerFields"`
}

// OverrideAt is one override in an object, with which it shares memory.
type OverrideAt struct {
	// Name is that of the first pod that it names.
	Name string
	Form Pod
	Spec map[string]any
}

// Overrides returns those of an object that have a pod spec. After LayOut, there is one for each pod.
func (d *Definition) Overrides(object map[string]any) (overrides []OverrideAt) {
	for _, form := range d.Pods {
		for _, item := range form.items(object) {
			names := form.namesIn(item)
			if spec := mapAt(item, form.specFields()); spec != nil && len(names) > 0 {
				overrides = append(overrides, OverrideAt{Name: names[0], Form: form, Spec: spec})
			}
		}
	}
	return overrides
}

// Forms returns the indexes in Pods of the forms that an object could be given: the one that it uses, or else all.
func (d *Definition) Forms(object map[string]any) (forms []int) {
	for i, form := range d.Pods {
		if form.Override == nil {
			continue
		}
		if list, _, _ := unstructured.NestedFieldNoCopy(object, form.listFields()...); len(asList(list)) > 0 {
			return []int{i}
		}
		forms = append(forms, i)
	}
	return forms
}

// Carries reports whether every pod spec of the kind has room for a field.
func (d *Definition) Carries(field string) bool {
	return !slices.ContainsFunc(d.Pods, func(p Pod) bool { return p.Override != nil && !slices.Contains(p.Override.Fields, field) })
}

// HoldsNamesIn reports whether a field of a form's pod spec is the one that says which pods it is for.
func (p Pod) HoldsNamesIn(field string) bool {
	return len(p.specFields()) == 0 && p.nameSteps()[0].key == field
}

// List returns the path of the outermost list of a form, as text.
func (p Pod) List() string { return strings.Join(p.listFields(), ".") }

func (p Pod) listFields() []string {
	fields, _ := cutAtList(p.path().steps)
	return fields
}

// cutAtList returns the fields before the first [], and the steps from there on.
func cutAtList(steps []step) (fields []string, rest []step) {
	for i, s := range steps {
		if s.items {
			return fields, steps[i:]
		}
		fields = append(fields, s.key)
	}
	return fields, nil
}

// items returns those of a form, in the order in which the operator merges them. Any other Pod has none.
func (p Pod) items(object map[string]any) (items []map[string]any) {
	if p.Override == nil {
		return nil
	}
	group, _ := p.groupPath()
	for _, place := range group.Find(object) {
		if item, ok := place.Value.(map[string]any); ok {
			items = append(items, item)
		}
	}
	return items
}

// nameSteps lead from an item to the names of its pods.
func (p Pod) nameSteps() []step {
	group, _ := p.groupPath()
	return p.Override.Of.steps[len(group.steps):]
}

func (p Pod) namesIn(item map[string]any) (names []string) {
	for _, place := range (Path{text: p.Override.Of.text, steps: p.nameSteps()}).Find(item) {
		if name, ok := place.Value.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

// specFields lead from an item to its pod spec.
func (p Pod) specFields() []string {
	_, fields := p.groupPath()
	if p.Template.IsZero() {
		return fields
	}
	return append(fields, "spec")
}

func mapAt(from map[string]any, fields []string) map[string]any {
	for _, field := range fields {
		from, _ = from[field].(map[string]any)
	}
	return from
}

// makeMapAt is mapAt, and makes what is missing.
func makeMapAt(from map[string]any, fields []string) map[string]any {
	for _, field := range fields {
		if child, _ := from[field].(map[string]any); child == nil {
			from[field] = map[string]any{}
		}
		from = from[field].(map[string]any)
	}
	return from
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

// overridePaths returns the fields that a form says its CRD has.
func (p Pod) overridePaths() []Path {
	if p.Override == nil {
		return nil
	}
	group, _ := p.groupPath()
	spec, paths := group.Below(p.specFields()...), []Path{p.Override.Of}
	for _, field := range p.Override.Fields {
		paths = append(paths, spec.Below(field))
	}
	for _, field := range p.Override.ContainerFields {
		paths = append(paths, spec.Below("containers").then("[]", step{items: true}).Below(field))
	}
	return paths
}

func (d *Definition) checkOverrides() error {
	for i, pod := range d.Pods {
		if pod.Override == nil {
			continue
		}
		if err := pod.checkOverride(); err != nil {
			return fmt.Errorf("pods[%d].override: %w", i, err)
		}
	}
	return nil
}

func (p Pod) checkOverride() error {
	group, _ := p.groupPath()
	of, lists := p.Override.Of, p.path().Wildcards()
	inItem := strings.HasPrefix(of.text, group.text+".") && !strings.HasSuffix(of.text, "[]") && of.Wildcards() <= lists+1
	switch {
	case lists == 0 || strings.Contains(p.path().text+of.text, "*"):
		return errors.New("its paths need a [], and cannot hold *")
	case !inItem:
		return fmt.Errorf("of must lead to a field within %s, through at most one more list", group)
	case (lists > 1) != (len(p.Override.AddUnder) > 0):
		return errors.New("addUnder is needed if the path has a list in a list, and only then")
	case len(p.Override.Fields) == 0:
		return errors.New("fields is missing")
	case p.Demand != nil || p.Implied != nil || p.Container != "":
		return errors.New("it cannot go with demand, implied or container; describe the pods under runtime")
	}
	return nil
}
