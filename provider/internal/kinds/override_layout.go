package kinds

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// LayOut gives each pod of a job exactly one override, and changes nothing in what the operator makes of the job.
//
// That override can then be translated like a whole template. Translated one by one, a later override would get the
// default account in place of the one that an earlier names, and an overlay's tolerations would replace the user's.
// A pod of the outline that the job does not override gets an empty one. Each names its main container, for overlays to find.
func (d *Definition) LayOut(object map[string]any, outline Outline) error {
	for _, form := range d.Pods {
		if form.Override == nil {
			continue
		}
		form.editLists(object, form.split)
		if err := form.mergeItems(object); err != nil {
			return fmt.Errorf("the overrides in %s cannot be merged: %w", form.List(), err)
		}
	}
	if forms := d.Forms(object); len(forms) == 1 {
		outline.Form = forms[0]
	}
	for _, name := range outline.Pods {
		if !slices.Contains(d.OutlineOf(object).Pods, name) {
			d.Pods[outline.Form].add(object, name)
		}
	}
	for _, override := range d.Overrides(object) {
		nameContainer(override, d.Runtime.Pod(override.Name).Container)
	}
	return nil
}

// WithOnlyOverride returns a job whose one override is an empty one of a pod, to ask the remote about that pod.
func (d *Definition) WithOnlyOverride(object map[string]any, form int, name string) map[string]any {
	object = runtime.DeepCopyJSON(object)
	unstructured.RemoveNestedField(object, d.Pods[d.Forms(object)[0]].listFields()...)
	d.Pods[form].add(object, name)
	return object
}

// editLists replaces each item of a form with those that edit returns.
func (p Pod) editLists(object map[string]any, edit func(item map[string]any) []any) {
	lists, _ := p.groupPath()
	lists.steps = lists.steps[:len(lists.steps)-1]
	for _, place := range lists.Find(object) {
		edited := []any{}
		for _, value := range asList(place.Value) {
			item, _ := value.(map[string]any)
			edited = append(edited, edit(item)...)
		}
		place.Set(edited)
	}
}

// split returns an item for each pod that an item names.
func (p Pod) split(item map[string]any) (items []any) {
	if len(p.namesIn(item)) < 2 {
		return []any{item}
	}
	fields, _ := cutAtList(p.nameSteps())
	holder, list := fields[:len(fields)-1], fields[len(fields)-1]
	for _, target := range asList(mapAt(item, holder)[list]) {
		single := runtime.DeepCopyJSON(item)
		mapAt(single, holder)[list] = []any{target}
		items = append(items, single)
	}
	return items
}

// mergeItems moves all that is said about a pod into the last item that names it. The last, because a CRD may let
// a job gain an item and yet forbid changes to those that it has.
func (p Pod) mergeItems(object map[string]any) error {
	last := map[string]map[string]any{}
	for _, item := range p.items(object) {
		names := p.namesIn(item)
		if len(names) == 0 {
			continue
		}
		makeMapAt(item, p.specFields())
		if earlier := last[names[0]]; earlier != nil {
			if err := p.mergeInto(item, earlier); err != nil {
				return err
			}
		}
		last[names[0]] = item
	}
	p.editLists(object, func(item map[string]any) []any {
		if len(item) == 0 {
			return nil
		}
		return []any{item}
	})
	return nil
}

// mergeInto takes the template out of the earlier item. That leaves nothing of an item which is a template itself.
func (p Pod) mergeInto(item, earlier map[string]any) error {
	_, fields := p.groupPath()
	base, template := maps.Clone(mapAt(earlier, fields)), mapAt(item, fields)
	if len(fields) == 0 {
		delete(base, p.nameSteps()[0].key)
		clear(earlier)
	} else {
		unstructured.RemoveNestedField(earlier, fields...)
	}
	var schema any = corev1.PodTemplateSpec{}
	if p.Template.IsZero() {
		schema = corev1.PodSpec{}
	}
	merged, err := strategicpatch.StrategicMergeMapPatch(base, template, schema)
	maps.Copy(template, merged)
	return err
}

// add appends an empty override of a pod.
func (p Pod) add(object map[string]any, name string) {
	steps := p.Override.Of.steps
	at, lists := object, p.path().Wildcards()
	for level := 1; ; level++ {
		fields, rest := cutAtList(steps)
		holder, field := makeMapAt(at, fields[:len(fields)-1]), fields[len(fields)-1]
		if rest == nil {
			holder[field] = name
			return
		}
		at, steps = map[string]any{}, rest[1:]
		if level < lists {
			at = p.Override.ownItem(holder, field)
			continue
		}
		if level == lists {
			makeMapAt(at, p.specFields())
		}
		holder[field] = append(asList(holder[field]), at)
	}
}

// ownItem returns farnode's item of an outer list, which it appends if there is none.
func (o *Override) ownItem(holder map[string]any, list string) map[string]any {
	own := map[string]any{}
	for key, value := range o.AddUnder {
		own[key] = value
	}
	for _, value := range asList(holder[list]) {
		item, _ := value.(map[string]any)
		differs := func(key string) bool { return item[key] != own[key] }
		if !slices.ContainsFunc(slices.Collect(maps.Keys(own)), differs) {
			return item
		}
	}
	holder[list] = append(asList(holder[list]), own)
	return own
}

func nameContainer(override OverrideAt, name string) {
	containers := asList(override.Spec["containers"])
	isIt := func(value any) bool {
		container, _ := value.(map[string]any)
		return container["name"] == name
	}
	if name != "" && slices.Contains(override.Form.Override.Fields, "containers") && !slices.ContainsFunc(containers, isIt) {
		override.Spec["containers"] = append(containers, map[string]any{"name": name})
	}
}
